import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from hpo.models.networks.sequences import BidirectionalGru, Packing

LENGTHS = [3, 1, 9, 9, 2, *[4] * 15]


def packed(sequences):
    packing = Packing(torch.tensor(LENGTHS))
    firsts = torch.tensor([0, *LENGTHS]).cumsum(0)
    return torch.cat(sequences)[firsts[packing.owners] + packing.places], packing


@pytest.mark.parametrize(("kernels", "lowered"), [("", False), ("", True), ("portable", True)])
def test_the_gru_and_its_gradients_are_pytorchs(monkeypatch, kernels, lowered):
    """A GPU's code must stay out of autocast, which there would mean float16."""
    monkeypatch.setenv("HPO_KERNELS", kernels)
    torch.manual_seed(0)
    gru, pull = BidirectionalGru(5, 19), torch.randn(len(LENGTHS), 38)
    sequences = [(3 * torch.randn(length, 5)).requires_grad_() for length in LENGTHS]

    def with_gradients(means):
        return means, *torch.autograd.grad(means, [*gru.parameters(), *sequences], pull)

    plain = unpack_sequence(gru.layer(pack_sequence(sequences, enforce_sorted=False))[0])
    rows, packing = packed(sequences)
    with torch.autocast("cpu", torch.bfloat16, enabled=lowered):
        ours = packing.mean(gru(rows, packing))
    expected = with_gradients(torch.stack([each.mean(dim=0) for each in plain]))
    error = 0.03 if lowered and not kernels else 2e-5
    torch.testing.assert_close(with_gradients(ours), expected, atol=error, rtol=error)


def test_attention_stays_within_each_sequence():
    torch.manual_seed(0)
    sequences = [torch.randn(length, 5) for length in LENGTHS]
    rows, packing = packed(sequences)
    expected = torch.stack([each[:, 0].softmax(dim=0) @ each for each in sequences])
    torch.testing.assert_close(packing.attend(rows, rows[:, 0]), expected)
