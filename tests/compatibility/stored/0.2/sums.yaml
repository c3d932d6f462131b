task: sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "Double the number {{n}}"
doc_to_target: double
generation_kwargs: {until: ["\n"]}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
filter_list:
  - {name: long, filter: [{function: regex, regex_pattern: '(\d\d)'}, {function: take_first}]}
  - {name: any, filter: [{function: regex, regex_pattern: '(\d+)'}, {function: take_first}]}
