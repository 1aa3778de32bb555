"""Addressable batches of a set that is reshuffled every epoch."""

from torch import Tensor

from propagation.random import key_of, permutation


class Shuffled:
    """`batch(epoch, index)` is a slice of that epoch's order. The short last batch is kept."""

    def __init__(self, items: Tensor, batch_size: int, seed: int) -> None:
        self.items, self.batch_size, self.seed = items, batch_size, seed
        self._current = (-1, items)

    def __len__(self) -> int:
        return -(-len(self.items) // self.batch_size)

    def order(self, epoch: int) -> Tensor:
        places = permutation(len(self.items), key_of(self.seed, "shuffle", epoch))
        return self.items[places.to(self.items.device)]

    def batch(self, epoch: int, index: int) -> Tensor:
        known, order = self._current
        if known != epoch:
            order = self.order(epoch)
            self._current = (epoch, order)
        return order[index * self.batch_size : (index + 1) * self.batch_size]
