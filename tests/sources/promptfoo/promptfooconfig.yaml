description: greetings
prompts:
  - id: plain
    label: plain
    raw: "Hello {{name}}"
  - "Goodbye {{name}}, friend"
providers: [echo]
defaultTest:
  assert:
    - {type: not-contains, value: error}
tests:
  - {vars: {name: Ann}, metadata: {topic: a}, assert: [{type: contains, value: Hello, metric: greets}, {type: icontains, value: ann}]}
  - {description: bob case, vars: {name: Bob}, metadata: {topic: b}, assert: [{type: contains, value: Bob}, {type: is-json}]}
  - {vars: {name: Cy}, metadata: {topic: b}, threshold: 0.5, assert: [{type: assert-set, assert: [{type: contains, value: Cy},{type: regex, value: "^G"}]}]}
