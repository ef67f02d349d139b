# FineWeb as the paper words it, which gives 0.1 for duplicated lines where the release used 0.01.
extends: fineweb
rules:
  dup_line_char_ratio: {threshold: 0.1}
