kind: commoncrawl
snapshots: CC-MAIN-2019-18  # FineWeb's for its line rules. Also a list, or `fineweb` for all 96.
url: https://data.commoncrawl.org  # Or s3://commoncrawl, with AWS credentials.
extractor: trafilatura
tokens: null
seed: 0
