"""A word's spelling as a vector."""

from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F


class CharacterCNN(nn.Module):
    """A convolution over a word's UTF-8 bytes, max-pooled. Bytes need no vocabulary."""

    def __init__(self, *, width: int, byte_width: int = 32, kernel_size: int = 5) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.bytes = nn.Embedding(256, byte_width, padding_idx=0)
        self.filters = nn.Linear(kernel_size * byte_width, width)
        self.project = nn.Linear(width, width, bias=False)

    def forward(self, characters: Int[Tensor, "words characters"]) -> Float[Tensor, "words width"]:
        reach = self.kernel_size // 2
        windows = F.pad(characters, (reach, reach)).unfold(1, self.kernel_size, 1)
        found = self.filters(self.bytes(windows).flatten(2)).relu()
        return self.project((found * (characters != 0)[:, :, None]).max(1).values)
