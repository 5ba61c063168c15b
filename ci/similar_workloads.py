"""Workloads of the benchmark's 17 kinds of layout, in other shapes and element sizes.

python ci/similar_workloads.py SEED COUNT > similar.json; padcheck bench similar.json
"""

import itertools
import json
import math
import random
import sys

TYPES = {"uint8": 1, "float16": 2, "float32": 4}
CHANNELS = [16, 24, 32, 40, 48, 64, 80, 96, 128, 160, 256, 384]
SIDES = [28, 35, 56, 64, 75, 112, 128, 150, 224, 299, 320, 416]
FRAMES = [(480, 640), (600, 800), (720, 1280), (1024, 1024), (1080, 1920), (853, 1281), (375, 1242)]


def kinds(dice, elements):
    """One call of each kind, which reads or writes about `elements`."""
    pick = dice.choice

    def tensor(*inner, share=1):
        return {"shape": [math.ceil(elements * share / math.prod(inner)), *inner]}

    def call(op, *inputs, **arguments):
        return {"op": op, "inputs": inputs, **arguments}

    c, side, frame, few = pick(CHANNELS), pick(SIDES), pick(FRAMES), pick([2, 3, 3, 3, 4])
    planes, pixels = tensor(c, side, side), tensor(*frame, few)
    yield call("transpose", planes, axes=[0, 2, 3, 1])
    yield call("transpose", tensor(side, side, c), axes=[0, 3, 1, 2])
    yield pick(
        [
            call("transpose", pixels, axes=[0, 3, 1, 2]),
            call("transpose", tensor(few, *frame), axes=[0, 2, 3, 1]),
        ]
    )
    yield call("transpose", tensor(dice.randint(3000, 20000)), axes=[1, 0])
    heads = pick([512, 1000, 2048, 4096]), pick([8, 12, 16, 32, 40]), pick([40, 64, 80, 96, 128])
    yield call("transpose", tensor(*heads), axes=[0, 2, 1, 3])
    yield call("flip", pixels, axes=[2])
    yield call("flip", tensor(dice.randint(200, 9000)), axes=[1])
    step, ends = pick([2, 2, 3]), [None] * 4
    yield call("strided_slice", planes, start=ends, stop=ends, step=[1, 1, step, step])
    block, order = pick([2, 2, 3, 4]), pick(["crd", "dcr"])
    depth = tensor(pick([3, 8, 16]) * block**2, frame[0] // block, frame[1] // block)
    yield call("depth_to_space", depth, block=block, order=order)
    yield call("pack_channels", planes, block=pick([4, 4, 8, 16]))
    border = [dice.randint(1, 3)] * 2
    yield call("pad", tensor(*frame, 3), padding=[[0, 0], border, border, [0, pick([1, 1, 5])]])
    count, width = dice.randint(3, 16), dice.randint(1, 8)
    yield call("concatenate", *[tensor(width, share=1 / count)] * count, axis=1)
    narrow, mode = tensor(dice.randint(500, 5000), dice.randint(8, 40)), pick(["reflect", "edge"])
    yield call("pad", narrow, padding=[[0, 0], border, border], mode=mode)
    taps, side = pick([3, 3, 3, 5]), pick(SIDES[:6])
    window = {"kernel": [taps] * 2, "padding": [[taps // 2] * 2] * 2}
    yield call("im2col", tensor(c, side, side, share=2 / taps**2), **window)
    sizes = [pick([192, 320, 768, 1000, 1280, 4096]), *[pick([128, 256, 500, 1024])] * 2]
    yield call("split", tensor(sum(sizes)), sizes=sizes, axis=1)
    width = pick([64, 96, 128, 200, 256, 300, 768, 1024, 4096])
    rows, table = tensor(width), tensor(width, share=2)
    indices = {"shape": rows["shape"][:1], "dtype": pick(["int32", "int64"])}
    yield call("gather", table, indices, axis=0)
    yield call("scatter", rows, indices, output=table, axis=0)


def workloads(seed):
    dice = random.Random(seed)
    for number in itertools.count():
        dtype = dice.choice(list(TYPES))
        calls = list(kinds(dice, dice.uniform(2e8, 4e8) / TYPES[dtype]))
        keys = calls[number % len(calls)]
        size = "x".join(map(str, keys["inputs"][0]["shape"]))
        name = f"{number}: {keys['op']} {dtype} {size}"
        yield {"name": name, "dtype": dtype, "data": "random", **keys}


if __name__ == "__main__":
    json.dump(list(itertools.islice(workloads(int(sys.argv[1])), int(sys.argv[2]))), sys.stdout)
