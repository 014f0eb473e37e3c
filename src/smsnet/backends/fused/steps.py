"""The steps of a plan. Each is a row of integers: sizes, and places in the memory that a comment names."""

from typing import NamedTuple


class Patches(NamedTuple):
    """The picture's 3x3 patches, into the tiles."""

    height: int
    width: int
    normalisation: int  # weights
    lines: int  # scratch


class Pointwise(NamedTuple):
    """A 1x1 convolution, a band of pixels at a time. With no outputs it only fills the tiles, for the next step."""

    height: int
    width: int
    inputs: int  # tables: channels
    input_count: int
    rows: int  # of the tiles, each of which holds one, two or four inputs
    row_length: int  # the width if an input is up-sampled, else any that suits the registers
    band: int
    weights: int
    activation: int
    outputs: int  # tables: addresses
    output_count: int
    into_planes: int  # else into scratch
    pooled: int  # tiles: where the 2x2 means of the inputs go, or 0


class Attention(NamedTuple):
    """A 1x1 convolution of the means that the previous step pooled."""

    pixels: int
    pooled: int  # tiles
    input_count: int
    rows: int
    weights: int
    outputs: int  # tables: addresses in scratch
    output_count: int


class Ghost(NamedTuple):
    """The rest of a ghost module and the convolution after it, on as many channels at a time as stay in the cache."""

    height: int
    width: int
    primary: int  # scratch
    primary_count: int
    attention: int  # scratch
    batch: int
    spare: int  # tables: addresses in scratch of two batches of planes, then of one of half the size
    cheap_weights: int
    attention_weights: int
    sigmoid: int
    last_weights: int
    is_dilated: int
    outputs: int  # tables: addresses


class Narrow(NamedTuple):
    """The two chained 3x3 convolutions of a shuffle-gated block."""

    height: int
    width: int
    inputs: int  # scratch
    count_each: int
    batch: int
    spare: int  # tables: addresses in scratch of a batch of planes
    first_weights: int
    second_weights: int
    outputs: int  # tables: addresses of the first's outputs, then the second's


class Depthwise(NamedTuple):
    """A backbone's depthwise convolution. Its input is made a few channels at a time, so that it stays in the cache."""

    height: int
    width: int
    inputs: int  # tables: channels; or ABSENT, to expand what is in the tiles
    tile_channels: int
    tile_rows: int
    expand_weights: int
    expand_activation: int
    spare: int  # tables: addresses in scratch of a group of planes
    stencil: int
    weights: int
    weights_each: int
    activation: int
    outputs: int  # tables: addresses
    output_count: int


class Excite(NamedTuple):
    """Squeeze-and-excite or spatial weighting. It only sets the scales that later readers apply."""

    planes: int  # tables: addresses
    plane_count: int
    hidden_count: int
    reduce_weights: int
    expand_weights: int
    activation: int
    spare: int  # scratch: three planes' room


class Rearrange(NamedTuple):
    """Channels into planes of their own: as they are, max-pooled or up-sampled bilinearly."""

    height: int
    width: int
    inputs: int  # tables: channels
    outputs: int  # tables: addresses
    output_count: int
    operation: int


class Decode(NamedTuple):
    height: int
    width: int
    heatmaps: int  # scratch
    joint_count: int
    joints: int  # scratch


MIX, MAX_POOL, BILINEAR = range(3)
KINDS = (Patches, Pointwise, Attention, Ghost, Narrow, Depthwise, Excite, Rearrange, Decode)
Step = Patches | Pointwise | Attention | Ghost | Narrow | Depthwise | Excite | Rearrange | Decode
ROW_LENGTH = 1 + max(len(kind._fields) for kind in KINDS)
