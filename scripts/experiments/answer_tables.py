"""The README's answer: each lever's gain at each size."""

from scripts.experiments.design import SIZES
from scripts.experiments.pretraining_tables import contrast
from scripts.experiments.study_tables import comparison, kept

LEVERS = {
    "Add augmentation": ("augmentation", 1),
    "Use BiDAF in place of Transformer-XL": ("Transformer-XL", -1),
    "Add standard dropout": ("standard dropout", 1),
}


def answer() -> list[list[str]]:
    rankings = comparison(kept(*SIZES)).rankings
    found = [{each.name: each.effect.value for each in at.effects} for at in rankings]
    pretraining = f"{contrast('MiniLM', 'BiDAF').value:+.1f}"
    return [
        ["Gain in forced F1", "2,600 questions", "13,000 questions"],
        ["Use a small pretrained encoder in place of BiDAF", pretraining, "not run"],
        *(
            [title, *(f"{sign * at[name]:+.1f}" for at in found)]
            for title, (name, sign) in LEVERS.items()
        ),
    ]


TABLES = {"answer": answer}
