"""The headline runs and their ablation.

python -m scripts.experiments.speedrun [--only 'speedrun/*'] [overrides of squadxl.train]
"""

from typing import NamedTuple

from scripts.experiments.recording import Job, record_all

NEW_WIKI = "+data.tests.new_wiki=null"
FP32 = "trainer.precision=32-true"  # for runs that are compared across processors


class Recipe(NamedTuple):
    seeds: tuple[int, ...]  # recipes were tuned on seed 0
    extras: str = ""

    def overrides(self, name: str, seed: int) -> list[str]:
        return [f"experiment={name}", *self.extras.split(), f"{seed=}"]


class Ablation(NamedTuple):
    title: str
    base: str
    change: str


RECIPES = {
    "speedrun": Recipe((1, 2, 3), f"{NEW_WIKI} {FP32}"),
    "speedrun_distractor": Recipe((2, 3), f"{NEW_WIKI} {FP32}"),
    "best": Recipe((1,), NEW_WIKI),
    "one_epoch": Recipe((1, 2, 3)),
    "speedrun_bidaf": Recipe((1, 2, 3)),
    "speedrun_qanet_xl": Recipe((1,)),
    "small_data": Recipe((1, 2, 3), f"{NEW_WIKI} {FP32}"),
    "small_data_bidaf": Recipe((1, 2, 3), f"{NEW_WIKI} {FP32}"),
}
# The headline recipes, each with the folder of its timed run. Those share a processor and bf16.
TIMED = {
    "speedrun": "timed/speedrun",
    "best": "best",
    "small_data": "timed/small_data",
    "small_data_bidaf": "timed/small_data_bidaf",
}
ABLATIONS = {
    "verifier": Ablation("No verifier", "speedrun", "model.verifier=false"),
    "crop": Ablation("Whole contexts", "speedrun", "augment.crop=null trainer.max_steps=3800"),
    "match_features": Ablation("No match features", "one_epoch", "embedding=word"),
    "memory": Ablation("No memory", "one_epoch", "model.memory_length=0"),
    "relative": Ablation("Absolute positions", "one_epoch", "model/attention=absolute"),
    "two_way": Ablation("Causal attention", "one_epoch", "model.causal=true"),
    "muon": Ablation("AdamW for Muon", "one_epoch", "optim=adamw"),
    "published": Ablation(
        "The published recipe",
        "one_epoch",
        "experiment=published_txl vectors=spacy trainer.max_steps=2000",
    ),
    "augmentation": Ablation("No augmentation", "small_data", "augment=none trainer.max_steps=600"),
    "weight_decay": Ablation(
        "A tenth of the weight decay", "small_data", "optim.weight_decay=0.05"
    ),
}
MODELS = {
    "txl": "model=txl dropout=discrete",
    "bidaf": "model=bidaf dropout=discrete",
    "qanet_small": "model=qanet_small dropout=discrete",
}
PUBLISHED_EPOCHS = {"published_bidaf_char": 3, "published_qanet_xl": 1}  # their recipes have 30
BATCH_SIZES = {32: "model=txl_small dropout=discrete", 256: "experiment=large_batch"}


def _overrides(ablation: Ablation) -> list[str]:
    overrides = RECIPES[ablation.base].overrides(ablation.base, seed=1) + ablation.change.split()
    # The change replaces the base's value for a key.
    return list({each.partition("=")[0]: each for each in overrides}.values())


JOBS = [
    *(
        Job(f"{name}/seed{seed}", recipe.overrides(name, seed), timed=TIMED.get(name) == name)
        for name, recipe in RECIPES.items()
        for seed in recipe.seeds
    ),
    *(
        Job(f"{folder}/seed1", [f"experiment={name}", "seed=1"], timed=True)
        for name, folder in TIMED.items()
        if folder != name
    ),
    *(Job(f"models/{name}/seed1", [*own.split(), "seed=1"]) for name, own in MODELS.items()),
    *(
        Job(
            f"published/{name}/seed1",
            [f"experiment={name}", "vectors=spacy", f"trainer.max_epochs={epochs}", "seed=1"],
        )
        for name, epochs in PUBLISHED_EPOCHS.items()
    ),
    *(Job(f"ablation/{name}", _overrides(each)) for name, each in ABLATIONS.items()),
    *(
        Job(f"large_batch/batch_{size}", [*own.split(), "trainer.val_check_interval=1.0", "seed=1"])
        for size, own in BATCH_SIZES.items()
    ),
]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
