# Small models score at chance, but the likelihood of the right answer already moves.
name: small
metric: bits_per_byte
tasks: [arc, hellaswag, openbookqa, piqa, siqa]
max_items: 250
custom: {}
heldout: null
margin: null
half: null
