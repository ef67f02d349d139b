"""spaCy, imported without torch."""

from types import ModuleType

from fineweb_lab.imports import standing_in


def import_spacy() -> ModuleType:
    """Import spaCy for its tokenizer alone.

    thinc imports torch whenever it is installed, which costs each worker a second and 200 MB.
    """
    with standing_in({"torch": None}):
        import spacy
    return spacy
