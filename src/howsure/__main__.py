from howsure.cli.app import main

main()
