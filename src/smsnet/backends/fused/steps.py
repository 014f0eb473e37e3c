"""The steps of a plan. Each is a row of integers: sizes, and places in the memory that a comment names."""

from typing import NamedTuple


class Patches(NamedTuple):
    """The picture's 3x3 patches, into the tiles."""

    reading: int  # tables: a Pointwise row, whose inputs are planes in a row that hold one band
    normalisation: int  # weights
    lines: int  # planes


class Pointwise(NamedTuple):
    """A 1x1 convolution, a band of pixels at a time. With no outputs it only fills the tiles, for the next step."""

    height: int
    width: int
    inputs: int  # tables: channels
    input_count: int
    in_bytes: int
    band: int
    pitch: int  # of the tiles' rows
    spare: int  # tables: addresses of four bands
    pooled: int  # tables: addresses for the 2x2 means of the inputs; or ABSENT
    weights: int
    activation: int
    outputs: int = 0  # tables: addresses
    output_count: int = 0
    is_attention: int = False  # it reads the means that the previous step pooled, and its outputs are not measured


class Ghost(NamedTuple):
    """The rest of a ghost module and the convolution after it, on as many channels at a time as stay in the cache."""

    height: int
    width: int
    primary: int  # tables: addresses
    primary_count: int
    attention: int  # tables: addresses
    batch: int
    spare: int  # tables: addresses of two batches of planes, then two of half the size
    cheap_weights: int
    first_weights: int  # of the attention's 1x5
    second_weights: int  # and of its 5x1
    is_transposed: int
    last_weights: int
    is_dilated: int
    outputs: int  # tables: addresses


class Depthwise(NamedTuple):
    """A depthwise convolution. Its input is made a few channels at a time, so that it stays in the cache."""

    height: int
    width: int
    source: int
    inputs: int  # tables: addresses for PLANES, channels for CHANNELS
    expansion: int  # tables: for EXPANDED, the Pointwise row that filled the tiles
    batch: int
    spare: int  # tables: addresses of a batch of planes
    stencil: int
    weights: int
    taps: int
    activation: int
    outputs: int  # tables: addresses
    output_count: int


class Excite(NamedTuple):
    """Squeeze-and-excite or spatial weighting. It only changes the planes' scales."""

    planes: int  # tables: addresses
    plane_count: int
    hidden_count: int
    reduce_weights: int
    expand_weights: int
    activation: int


class Rearrange(NamedTuple):
    """Channels into planes of their own: as they are, max-pooled or up-sampled bilinearly."""

    height: int
    width: int
    inputs: int  # tables: channels
    outputs: int  # tables: addresses
    output_count: int
    operation: int


class Unpack(NamedTuple):
    """An output's true values, as planes at the start of the floats."""

    pixels: int
    maps: int  # tables: addresses
    map_count: int


class Decode(NamedTuple):
    """The joints of unpacked heatmaps, into the floats after them."""

    height: int
    width: int
    joint_count: int


PLANES, CHANNELS, EXPANDED = range(3)
MIX, MAX_POOL, BILINEAR = range(3)
KINDS = (Patches, Pointwise, Ghost, Depthwise, Excite, Rearrange, Unpack, Decode)
Step = Patches | Pointwise | Ghost | Depthwise | Excite | Rearrange | Unpack | Decode
ROW_LENGTH = 1 + max(len(kind._fields) for kind in KINDS)
