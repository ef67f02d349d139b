"""From source files to the documents that a recipe keeps."""
