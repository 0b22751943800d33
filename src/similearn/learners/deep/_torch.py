"""Everything in the deep learners' training that needs PyTorch, which importing this loads."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

try:
    import torch
    from torch.nn import functional
except ImportError:
    raise ImportError(
        "LSMD, DeepNCA and DDML need PyTorch: install similearn with its torch extra, "
        "pip install '.[torch]'. KernelMetric and GBLMNN are nonlinear without it."
    ) from None

from similearn._utils.memory import slices
from similearn._utils.typing import Array, Matrix
from similearn.learners._batches import Batch
from similearn.learners._networks import Network
from similearn.metrics import Euclidean, Metric
from similearn.metrics.matrices import to_dense

#: From a batch's embedding, and the batch as tensors, to its mean loss.
Loss = Callable[[Any, Batch], Any]

# Images are held as (n, height, width, channels), and shown to PyTorch with the channels second.
_LAYERS: dict[str, Callable[..., Any]] = {
    "linear": lambda x, weights, bias: torch.addmm(bias, x, weights),
    "relu": torch.relu,
    "tanh": torch.tanh,
    "image": lambda x, places: x[:, places].permute(0, 3, 1, 2),
    "convolution": lambda x, weights, bias: functional.conv2d(
        x,
        weights.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last),
        bias,
        padding=1,
    ),
    "pool": lambda x: functional.max_pool2d(x, 2, ceil_mode=True),
    "flatten": lambda x: x.permute(0, 2, 3, 1).flatten(1),
}


@contextmanager
def seeded(device: Any, rng: np.random.Generator) -> Iterator[None]:
    """For a module's dropout. The caller's random state and gradient mode are put back."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.enable_grad():
        seed = int(rng.integers(2**31))
        torch.default_generator.manual_seed(seed)
        if gpus:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


class DefaultModule(torch.nn.Module):
    """Computes what the `Network`'s map will. The shortcut is trained as a change to its start."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network
        arrays = [torch.tensor(array, dtype=torch.float32) for array in network.arrays()]
        self.register_buffer("start", None if network.shortcut is None else arrays[-1])
        if self.start is not None:
            arrays[-1] = torch.zeros_like(self.start)
        self.arrays = torch.nn.ParameterList(arrays)
        self._live = network.with_arrays(list(self.arrays))
        self.norms = torch.nn.ModuleDict()
        for place, (name, *own) in enumerate(network.layers):
            if name == "scale":
                self.norms[str(place)] = torch.nn.BatchNorm2d(len(own[0]), affine=False)

    def forward(self, points: Any) -> Any:
        values = points
        for place, (name, *arrays) in enumerate(self._live.layers):
            if name == "scale":
                norm = self.norms[str(place)]
                statistics = norm.running_mean, norm.running_var
                values = functional.batch_norm(values, *statistics, *arrays, training=self.training)
            else:
                values = _LAYERS[name](values, *arrays)
        if self.start is not None:
            direct = points @ (self.start + self._live.shortcut)
            values = values + direct if self._live.layers else direct
        return self._network.gain * values

    def snapshot(self) -> Network:
        arrays = [array.detach().cpu().numpy().copy() for array in self.arrays]
        if self.start is not None:
            arrays[-1] += self.start.cpu().numpy()
        network = self._network.with_arrays(arrays)
        for place, norm in self.norms.items():
            _, gains, shifts = network.layers[int(place)]
            gains /= np.sqrt(norm.running_var.cpu().numpy() + norm.eps)
            shifts -= gains * norm.running_mean.cpu().numpy()
        return network


def own_module(module: Any) -> Any:
    """A copy to train."""
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"network must be 'mlp', 'conv' or a torch.nn.Module; got {module!r}.")
    if not any(weights.requires_grad for weights in module.parameters()):
        raise ValueError("network has no weights to train.")
    return copy.deepcopy(module)


class TorchTrainee:
    """Adam on `loss` + `decay` ‖weights‖² / 2, for a module that takes items of the given shape."""

    def __init__(
        self,
        module: Any,
        points: Matrix,
        shape: tuple[int, ...],
        loss: Loss,
        decay: float,
        device: Any,
    ) -> None:
        self._module, self._points, self._shape = module.to(device), points, shape
        self._loss, self._decay, self._device = loss, decay, device
        self._dtype = next(module.parameters()).dtype
        self._decoder: tuple[Any, float] | None = None
        self.n_outputs = self._probe()
        self._optimizer = torch.optim.Adam(self._groups(module), fused=True)

    def add_decoder(self, network: Network, share: float) -> None:
        """Give this share of the loss to the squared error of rebuilding the inputs."""
        self._decoder = DefaultModule(network).to(self._device), share
        for group in self._groups(self._decoder[0]):
            self._optimizer.add_param_group(group)

    def _groups(self, module: Any) -> list[dict[str, Any]]:
        trained = [weights for weights in module.parameters() if weights.requires_grad]
        return [
            {"params": [w for w in trained if w.ndim > 1], "weight_decay": self._decay},
            {"params": [w for w in trained if w.ndim <= 1]},
        ]

    def _probe(self) -> int:
        try:
            shape = self.encode(np.arange(2))[1].shape
        except (RuntimeError, AttributeError, TypeError) as error:
            raise ValueError(
                f"network must take a batch of items of shape {self._shape} to a tensor, and "
                f"failed: {error}"
            ) from error
        if len(shape) != 2 or shape[0] != 2:
            raise ValueError(f"network must give a row for each item, and gave {shape} for two.")
        return int(shape[1])

    def _inputs(self, rows: Array) -> Any:
        batch = torch.as_tensor(
            to_dense(self._points[rows]), dtype=self._dtype, device=self._device
        )
        return batch.reshape(-1, *self._shape)

    def loss(self, batch: Batch) -> Any:
        inputs = self._inputs(batch.rows)
        embedding = self._module(inputs)
        tensors: Any = (
            None if a is None else torch.as_tensor(a, device=self._device) for a in batch
        )
        loss = self._loss(embedding, Batch(*tensors))
        if self._decoder is None:
            return loss
        decoder, share = self._decoder
        error = functional.mse_loss(decoder(embedding.float()), inputs.flatten(1).float())
        return (1 - share) * loss + share * error

    def step(self, batch: Batch, rate: float) -> float:
        if not self._module.training:
            self._module.train()
            for part in self._module.modules():
                is_trained = [weights.requires_grad for weights in part.parameters()]
                if is_trained and not any(is_trained):  # Or its batch statistics would drift.
                    part.eval()
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.zero_grad()
        (loss := self.loss(batch)).backward()
        self._optimizer.step()
        return loss.item()

    def encode(self, rows: Array) -> tuple[Metric, Array]:
        self._module.eval()
        with torch.no_grad():
            parts = [self._module(self._inputs(rows[at])).cpu() for at in slices(len(rows), 256)]
        return Euclidean(), torch.cat(parts).double().numpy()

    def snapshot(self) -> Any:
        """A `Network`, or a copy of the user's module."""
        if isinstance(self._module, DefaultModule):
            return self._module.snapshot()
        module = copy.deepcopy(self._module).eval()
        module.zero_grad()
        return module
