# The text as extracted: no rule, no deduplication, no masking.
rules: {}
