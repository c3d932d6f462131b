"""Reading users' files into tables, and writing files safely."""
