# FineWeb-Edu: those of FineWeb's documents whose rounded educational score is 3 or more.
extends: fineweb
rules:
  edu_score: {threshold: 3}
