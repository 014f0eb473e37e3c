"""Training steps on a CPU, by kernels that fuse what PyTorch does in many passes over memory.

A tensor is laid out as (channel, row, column, sample), with eight samples. One pixel is then one vector, a 1x1
convolution is one matrix product, splits and shuffles are views, and a channel's whole batch stays in the cache from
its normalisation through a depthwise convolution to the next normalisation. Each core takes its own eight samples.
"""
