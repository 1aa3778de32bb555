"""The consistency loss of GRAND and GRAND+ (Eq. 11 and 12)."""

from typing import Literal

from torch import Tensor

Distance = Literal["l2", "kl"]


def consistency_loss(
    logits: Tensor,
    sharpening: float,
    threshold: float = 0,
    distance: Distance = "l2",
    average_over: Literal["confident", "batch"] = "confident",
) -> Tensor:
    """How far [views, nodes, classes] logits lie from their sharpened mean, a constant.

    `sharpening` is τ. Only nodes whose mean prediction exceeds `threshold` (γ) count, and with
    none the loss is 0.
    """
    log_probs = logits.float().log_softmax(-1)
    probs = log_probs.exp()
    mean = probs.detach().mean(0)
    target = (mean.log() / sharpening).softmax(-1)
    if distance == "l2":
        gaps = (probs - target).square().sum((0, 2))
    else:
        gaps = -(target * log_probs).sum((0, 2))
    if average_over == "confident":
        confident = mean.amax(-1) > threshold
        return (gaps * (confident / (confident.sum().clamp(min=1) * len(logits)))).sum()
    return (gaps * (mean.amax(-1) >= threshold)).sum() / max(len(gaps) * len(logits), 1)
