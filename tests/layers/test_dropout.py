import pytest
import torch
from support.building import batch_of, mixed_batch, options, settings_of, small_model, words

from squadxl import SquadxlError, layers
from squadxl.layers.dropout import HiddenDropout
from squadxl.layers.embedding import set_progress

ONES = torch.ones(200, 50, 40)
KINDS = [kind for kind in options("dropout") if kind != "none"]


def dropped(kind, *overrides, training=True):
    config = dict(settings_of(f"dropout={kind}", "dropout.p=0.3", *overrides).dropout)
    layer = getattr(layers, config.pop("_target_").split(".")[-1])(**config).train(training)
    ids = torch.randint(3000, ONES.shape[:2])
    return layer(ONES, ids), ids


def varies_along(zeros, axis):
    return bool((zeros.any(axis) != zeros.all(axis)).any())


@pytest.mark.parametrize("kind", KINDS)
def test_the_share_is_dropped_and_the_mean_is_kept(kind):
    output, _ = dropped(kind)
    kept = 0.7**2 if kind == "both" else 0.7
    assert (output != 0).float().mean() == pytest.approx(kept, abs=0.025)
    assert output.unique().tolist() == pytest.approx([0, 1 / kept])


@pytest.mark.parametrize(
    ("kind", "examples_tokens_channels"),
    [
        ("discrete", [True, True, False]),
        ("word_type", [True, True, False]),
        ("standard", [True, True, True]),
        ("both", [True, True, True]),
        ("locked", [True, False, True]),
    ],
)
def test_the_axes_along_which_a_mask_varies(kind, examples_tokens_channels):
    zeros = dropped(kind)[0] == 0
    assert [varies_along(zeros, axis) for axis in range(3)] == examples_tokens_channels


@pytest.mark.parametrize(("kind", "by_word"), [("word_type", True), ("discrete", False)])
def test_only_word_type_drops_all_of_a_word(kind, by_word):
    output, ids = dropped(kind)
    gone = output[:, :, 0] == 0
    assert set(ids[gone].tolist()).isdisjoint(ids[~gone].tolist()) == by_word


def test_both_takes_a_rate_for_each_part():
    zeros = dropped("both", "dropout.discrete_p=0.5", "dropout.standard_p=0.1")[0] == 0
    whole = zeros.all(2)
    assert whole.float().mean() == pytest.approx(0.5, abs=0.02)
    assert zeros[~whole].float().mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("kind", options("dropout"))
def test_nothing_is_dropped_in_evaluation_or_at_rate_zero(kind):
    assert dropped(kind, training=False)[0].equal(ONES)
    assert dropped(kind, "dropout.p=0")[0].equal(ONES)


def test_none_ignores_its_rate():
    assert dropped("none")[0].equal(ONES)


@pytest.mark.parametrize("kind", KINDS)
def test_both_sides_are_dropped_and_the_null_slot_never(kind):
    embed = small_model("bidaf", f"dropout={kind}", "dropout.p=0.6").embed
    embedded = embed(mixed_batch())
    assert embedded.context[:, 0].equal(embed.null.expand(3, -1))
    assert (embedded.context[embedded.context_mask] == 0).any()
    assert (embedded.question[embedded.question_mask] == 0).any()


def test_a_dropped_token_has_no_matches():
    embed = small_model("bidaf", "dropout.p=0.5").embed
    whole = embed.eval()(mixed_batch()).matches
    for _ in range(5):
        part = embed.train()(mixed_batch())
        alive = part.context.any(2)[:, :, None] & part.question.any(2)[:, None, :]
        assert part.matches.equal(whole * alive)


def shares_dropped(embed):
    """Of the context and of the question. Survivors must be scaled by their own side's share."""
    batch = batch_of(*[(words(40, 80 * n), words(40, 80 * n + 40)) for n in range(40)])
    whole, part = embed.eval()(batch), embed.train()(batch)
    shares = []
    for before, after in ((whole.context[:, 1:], part.context[:, 1:]), (whole[2], part[2])):
        kept = after != 0
        shares.append(1 - float(kept.float().mean()))
        assert (after / before)[kept].mean().item() == pytest.approx(1 / (1 - shares[-1]), rel=0.1)
    return shares


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("side", "schedule", "rates"),
    [
        ("context", "constant", [0.4, 0]),
        ("question", "rising", [0, 0.1]),
        ("both", "falling", [0.3] * 2),
    ],
)
def test_the_rate_follows_the_side_and_the_schedule(kind, side, schedule, rates):
    settings = [f"dropout={kind}", "dropout.p=0.4", f"dropout.side={side}"]
    model = small_model("bidaf", *settings, f"dropout.schedule={schedule}")
    set_progress(model, 0.25)
    expected = [1 - (1 - rate) ** (2 if kind == "both" else 1) for rate in rates]
    assert shares_dropped(model.embed) == pytest.approx(expected, abs=0.04)
    assert model.state_dict().keys() == small_model("bidaf").state_dict().keys()


@pytest.mark.parametrize("setting", ["dropout.side=left", "dropout.schedule=cosine"])
def test_an_unknown_side_or_schedule_is_refused(setting):
    with pytest.raises(SquadxlError, match=setting.split("=")[0]):
        small_model("bidaf", setting)


def test_a_users_dropout_is_handed_what_it_names():
    class Mine(torch.nn.Module):
        def forward(self, embedded, word_ids, *, in_question, progress):
            return torch.ones_like(embedded) * (in_question[:, :, None] + progress)

    embed = small_model("bidaf").embed
    assert not list(embed.buffers())  # so the usual dropout costs set_progress nothing
    embed.dropout = Mine()
    set_progress(embed, 0.25)
    embedded = embed(batch_of((words(4), words(8))))
    assert embedded.context[:, 1:].unique().tolist() == [0.25]
    assert embedded.question.unique().tolist() == [1.25]


def test_hidden_dropout_draws_are_unrelated(on_both_paths):
    first, second = (HiddenDropout(0.5)(ONES).flatten() - 1 for _ in range(2))
    others = [second, *(first.roll(distance) for distance in (1, 2, 8, 16, 40, 256, 2000, 65536))]
    for other in others:
        assert abs((first * other).mean()) < 4 / len(first) ** 0.5


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_hidden_dropout_passes_the_gradient_through_its_mask(dtype, on_both_paths):
    states = (torch.rand(37, 3, 5) + 1).to(dtype).transpose(0, 2).requires_grad_()
    output, above = HiddenDropout(0.5)(states), torch.randn_like(states)
    scale = 2 * (output != 0)
    assert 0.4 < (scale == 0).float().mean() < 0.6
    assert output.equal(states * scale)
    assert torch.autograd.grad(output, states, above)[0].equal(above * scale)


def test_hidden_dropout_keeps_the_mean(on_both_paths):
    output = HiddenDropout(0.1)(ONES)
    assert (output == 0).float().mean() == pytest.approx(0.1, abs=0.004)
    assert output.mean() == pytest.approx(1, abs=0.003)
    assert HiddenDropout(0.1).eval()(ONES).equal(ONES)
