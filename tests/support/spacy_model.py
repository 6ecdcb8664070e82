import numpy as np
import spacy


def write_spacy_model(root):
    """The two folder levels of spaCy's packages. Returns the inner one."""
    package = root / "en_core_web_lg"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    nlp = spacy.blank("en")
    nlp.vocab.set_vector("Ada", np.array([1, 2], np.float32))
    nlp.vocab.set_vector("agent", np.array([3, 4], np.float32))
    nlp.to_disk(package / "en_core_web_lg-3.8.0")
    return package / "en_core_web_lg-3.8.0"
