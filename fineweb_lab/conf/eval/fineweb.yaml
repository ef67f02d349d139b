# The paper's suite, prompts, sampling and aggregate.
name: fineweb
metric: acc_norm
tasks: [arc, commonsense_qa, hellaswag, mmlu, openbookqa, piqa, siqa, winogrande]
max_items: 1000
custom: {}
heldout: null
margin: null
half: null
