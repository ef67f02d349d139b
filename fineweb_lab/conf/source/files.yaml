kind: files
path: null  # A file, folder, glob or fsspec URL, or a list of them.
columns: {text: text, id: id, url: url, date: date, dump: dump}
dump: null  # The snapshot of documents whose file names none.
extractor: trafilatura
tokens: null
seed: 0
