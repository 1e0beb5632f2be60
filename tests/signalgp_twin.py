"""SignalGP as its definition reads: one case at a time, with dicts for memory and block stacks."""

import math
import operator
from collections import defaultdict
from dataclasses import dataclass, field

OPENERS = ("If", "While", "Countdown")
BINARY = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "TestEqu": operator.eq,
    "TestNEqu": operator.ne,
    "TestLess": operator.lt,
    "TestLessEqu": operator.le,
    "TestGreater": operator.gt,
    "TestGreaterEqu": operator.ge,
}


def int32(number):
    return math.trunc(number) if -(2**31) - 1 < number < 2**31 else -(2**31)


def past_close(program, opener):
    depth = 0
    for at in range(opener, len(program)):
        depth += (program[at][0] in OPENERS) - (program[at][0] == "Close")
        if depth == 0:
            return at + 1
    return len(program)


@dataclass
class Frame:
    input: dict
    working: dict = field(default_factory=lambda: defaultdict(float))
    output: dict = field(default_factory=dict)
    blocks: list = field(default_factory=list)  # (kind, the position that it needs)
    at: int = 0

    def close_block(self):
        kind, position = self.blocks.pop()
        if kind != "if":
            self.at = position


def end_frame(frames):
    output = frames.pop().output
    if frames:
        frames[-1].working.update(output)


def last_submission(program, inputs, steps, labels):
    """A number, one of the labels (given by operation), or None."""
    frames, shared, answer = [Frame({})], defaultdict(float), None
    frames[0].working.update(enumerate(inputs))
    for _ in range(steps):
        if not frames:
            break
        frame = frames[-1]
        while frame.at >= len(program) and frame.blocks:
            frame.close_block()
        if frame.at >= len(program):
            end_frame(frames)
            continue
        name, a, b, c, tag = program[frame.at]
        frame.at += 1
        if name == "SubmitOutput":
            answer = frame.working[a]
        elif name == "SubmitEcho":
            answer = float(int32(frame.working[a]))
        elif name in labels:
            answer = labels[name]
        elif not steer(program, frames, name, a):
            compute(frame, shared, name, a, b, c, tag)
    return answer


def steer(program, frames, name, a):
    frame = frames[-1]
    kinds = [kind for kind, _ in frame.blocks]
    if name in OPENERS:
        if frame.working[a] <= 0 if name == "Countdown" else frame.working[a] == 0:
            frame.at = past_close(program, frame.at - 1)
        else:
            frame.working[a] -= name == "Countdown"
            frame.blocks.append(("if" if name == "If" else "loop", frame.at - 1))
    elif name == "Close":
        if kinds[-1:] in (["if"], ["loop"]):
            frame.close_block()
    elif name == "Break":
        if [kind for kind in kinds if kind != "if"][-1:] == ["loop"]:
            while frame.blocks[-1][0] == "if":
                frame.blocks.pop()
            frame.at = past_close(program, frame.blocks.pop()[1])
    elif name == "Routine":
        frame.blocks.append(("routine", frame.at))
        frame.at = 0
    elif name == "Call":
        if len(frames) < 256:
            frames.append(Frame(dict(frame.working)))
    elif name == "Return" and "routine" in kinds:
        while frame.blocks[-1][0] != "routine":
            frame.blocks.pop()
        frame.close_block()
    elif name == "Return":
        end_frame(frames)
    else:
        return False
    return True


def compute(frame, shared, name, a, b, c, tag):
    w = frame.working
    match name:
        case "Inc" | "Dec":
            w[a] += 1 if name == "Inc" else -1
        case "Not":
            w[a] = float(w[a] == 0)
        case "Div":
            if w[b] != 0:
                w[c] = w[a] / w[b]
        case "Mod":
            if int32(w[b]) != 0:
                w[c] = float(int(math.fmod(int32(w[a]), int32(w[b]))))
        case "SetMem":
            w[a] = float(b)
        case "Terminal":
            w[a] = tag / (2**32 - 1)
        case "CopyMem":
            w[b] = w[a]
        case "SwapMem":
            w[a], w[b] = w[b], w[a]
        case "InputToWorking":
            w[b] = frame.input.get(a, 0.0)
        case "WorkingToOutput":
            frame.output[b] = w[a]
        case "WorkingToGlobal":
            shared[b] = w[a]
        case "GlobalToWorking":
            w[b] = shared[a]
        case "FullWorkingToGlobal":
            shared.update(w)
        case "FullGlobalToWorking":
            w.update(shared)
        case "Nop":
            pass
        case _:
            w[c] = float(BINARY[name](w[a], w[b]))


def outputs(program, task, steps, cases=None):
    inputs = (cases or task.training).inputs.tolist()
    return [last_submission(program, row, steps, task.submissions) for row in inputs]


def passes(program, task, steps, cases=None):
    cases = cases or task.training
    given = outputs(program, task, steps, cases)
    return [int(ours == right) for ours, right in zip(given, cases.outputs, strict=True)]


def edited(program, mutation):
    """The program after one row of the mutations table."""
    start, end = mutation["position"], mutation["position"] + mutation["length"]
    new = (tuple(mutation[name] for name in ("operation", "a", "b", "c", "tag")),)
    match mutation["kind"]:
        case "operation" | "argument":
            return program[:start] + new + program[end:]
        case "insert":
            return program[:start] + new + program[start:]
        case "delete" | "slip-delete":
            return program[:start] + program[end:]
        case "slip-repeat":
            return program[:end] + program[start:]
