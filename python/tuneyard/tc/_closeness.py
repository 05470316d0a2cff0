import torch

from tuneyard.tc._arguments import Input


def assert_almost_equal(
    actual: torch.Tensor,
    expected: torch.Tensor,
    *inputs: Input,
    operations: int = 1,
    precision: float = 1e-7,
) -> None:
    """The largest difference may be `operations` times `precision` times the largest magnitude in
    `inputs`. A NaN or an infinity must be in both."""
    if actual.shape != expected.shape:
        raise AssertionError(f"the shape is {tuple(actual.shape)}, not {tuple(expected.shape)}")
    ours, theirs = actual.detach().cpu(), expected.detach().cpu()
    is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
    gaps = (ours.double() - theirs.double()).abs()[~is_same]
    if not (ours.is_floating_point() or theirs.is_floating_point()):
        gaps = gaps.clamp(min=1)  # Large ones may be the same double.
    difference = float(gaps.max()) if gaps.numel() else 0.0
    magnitude = max(map(_largest_finite, inputs), default=0.0)
    allowed = operations * precision * magnitude
    if not difference <= allowed:
        raise AssertionError(
            f"the largest difference is {difference:g}, but {operations} operations at a precision "
            f"of {precision:g} on magnitudes up to {magnitude:g} allow {allowed:g}"
        )


def _largest_finite(value: Input) -> float:
    sizes = torch.as_tensor(value).detach().double().abs().nan_to_num(0, 0)
    return float(sizes.max()) if sizes.numel() else 0.0
