import copy

import pytest
import torch
from torch import nn

from tert_zoo.train.tabulated_elu import tabulate_elus


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_outputs_and_gradients_are_torchs_own_bit_for_bit(dtype, alpha):
    plain = nn.Sequential(nn.Sequential(nn.ELU(alpha)))
    tabulate_elus(tabulated := copy.deepcopy(plain))
    assert (type(tabulated[0][0]) is nn.ELU) == (alpha != 1)

    generator = torch.Generator().manual_seed(0)
    values, weights = (3 * torch.randn(2, 4, 32, 64, generator=generator)).to(dtype)
    values[0, 0, :4] = torch.tensor([0, torch.inf, -torch.inf, -1e-30])
    for inputs in (values, values.mT, values[:, ::2], values[:0]):
        results = []
        for network in (plain, tabulated):
            outputs = network(leaf := inputs.detach().requires_grad_())
            outputs.backward(weights.flatten()[: inputs.numel()].view(inputs.shape))
            results.append((outputs, leaf.grad))
        torch.testing.assert_close(*results, rtol=0, atol=0)
