"""The machine that runs rules: its three buffers, and the records in them that the host and the kernel share.

Rules are data to one general kernel, so a new rule compiles nothing.

- `heap` holds vectors of rows. A row of a table is a key and a mask. The key's last word is a multiple of 32, and bit
  `b` of the mask stands for the tuple that has that word plus `b`. So one row holds up to 32 tuples.
- `code` holds tasks, and the plans, tables and indexes that they name. It is fixed while a schedule runs.
- `control` holds all that changes and that the host must see: the `State`, and a `Descriptor` for each vector.
"""

from enum import IntEnum

from headrace import lang as hr

LANES = 32
"""The tuples that one row can hold."""
BASE_BITS = 0x100000000 - LANES
ALL_BITS = 0xFFFFFFFF
SIGN_BIT = 0x80000000


@hr.struct
class Machine:
    code: hr.In[hr.u32]
    control: hr.Out[hr.u32]
    heap: hr.Out[hr.u32]
    workers: hr.u32
    """The vector whose rows are the workers' own memory."""
    found: hr.u32
    """Where a worker's row has the results of a batch of probes. Its `Worker` fields and registers come before."""
    staging: hr.u32
    """Where it has the keys of those."""
    candidates: hr.u32
    """Where the rows start that it has derived, and that are not yet stored. Each is a key, a mask and a hash."""
    claims: hr.u32
    """Where it lists the candidates that need more work, up to the end of its row."""
    most_workers: hr.u32
    batch: hr.u32
    """How many rows or bindings a worker handles at a time, and so the words in a register."""
    narrow_steps: hr.u32
    """Work of up to this many steps is not worth a launch of its own."""
    launch_steps: hr.u32
    """An invocation pauses after about this many, so that no GPU's watchdog ends it."""


class State(IntEnum):
    """The first words of `control`."""

    TASK = 0
    IS_BEGUN = 1
    STATUS = 2
    WORKERS = 3
    """Those that share the task."""
    STEPS = 4
    """A measure of the task's work."""
    JOINERS = 5
    """The workers that took part in the latest join, or 0 if it needed no launch of its own."""
    NEXT_SOURCE = 6
    IS_SUSPENDED = 7
    """Whether a worker has paused in the middle of the join."""
    CANDIDATES = 8
    NEW_TUPLES = 9
    HAS_CHANGED = 10
    IS_OUTGROWN = 11
    """Whether a relation has grown so much that the plans should be made again."""


class Status(IntEnum):
    """What the machine asks of the host."""

    RUNNING = 0
    FINISHED = 1
    PAUSED = 2
    WIDE = 3
    """Launch `State.WORKERS` invocations on the task."""
    FULL = 4
    """Grow each vector that wants more than its room."""
    ASKING = 5
    """Evaluate a functor."""
    OUTGROWN = 6


class Descriptor(IntEnum):
    """A vector, or an account of the profile, which uses only `STEPS` and `TUPLES`. Counts are in rows."""

    START = 0
    STRIDE = 1
    COUNT = 2
    ROOM = 3
    WANTED = 4
    COMMITTED = 5
    """The rows from here on are new in this round."""
    OUTGROWN_AT = 6
    STEPS = 7
    TUPLES = 8
    TUPLES_HIGH = 9


class Worker(IntEnum):
    """The first words of a worker's row."""

    RESUME = 0
    """The jump that it makes when it goes on, or 0 if it is not in a join."""
    BINDINGS = 1
    """In the batch that it was working on."""
    CANDIDATES = 2
    NEW_ROWS = 3
    CHANGED_ROWS = 4


class Action(IntEnum):
    """A join's task is followed by the three that store its candidates."""

    JOIN = 0
    LINK = 1
    CLAIM = 2
    SETTLE = 3
    COMMIT = 4
    ASK = 5
    """If the subject vector has rows, the host answers them."""
    REPEAT = 6
    """Ends a round. If it changed anything, the next starts at the subject task."""
    STOP = 7


class Task(IntEnum):
    ACTION = 0
    SUBJECT = 1
    ACCOUNT = 2


TASK_SIZE = len(Task)


class TableField(IntEnum):
    ROWS = 0
    SET = 1
    """The index on the whole key."""
    CHANGED = 2
    """The older rows that gained tuples in this round. It is 0 if the table keeps no delta."""
    DELTA = 3
    """Rows with the tuples that the last round added."""
    MERGE = 4
    IS_PROFILED = 5
    """Whether its tuples count in the profile, as those of a copy or of a relation that the engine made do not."""


class Merge(IntEnum):
    """What becomes of two rows with one key. Only a union packs: the others keep a plain value in place of a mask."""

    UNION = 0
    SUM = 1
    MINIMUM = 2


class IndexField(IntEnum):
    """An open-addressing hash table. The key's positions in a row follow."""

    ROWS = 0
    SLOTS = 1
    """Its count is of the rows linked so far. With a stride of 2, the slots are followed by a link for each row."""
    KEY_WORDS = 2
    POSITIONS = 3


class PlanField(IntEnum):
    """The constants follow, which fill a worker's first registers."""

    SOURCE = 0
    ENTRY = 1
    CONSTANT_COUNT = 2
    CONSTANTS = 3


class Instruction(IntEnum):
    """It works on a batch of bindings, of which a register holds one word each.

    A jump is twice an address, plus 1 if it asks that instruction for its next batch. The jump 0 ends the join.
    """

    OPCODE = 0
    ONWARD = 1
    BACK = 2
    """The jump when no binding is left."""
    SUBJECT = 3
    """A vector, an index or an `Operator`."""
    DETAIL = 4
    RESULT = 5
    LEFT = 6
    RIGHT = 7
    PICKS = 8
    """The register for the address of each binding that goes on, in the batch that came in."""
    PLACE = 9
    """The register in which it keeps its place between batches."""
    KEY_WORDS = 10
    MOVE_COUNT = 11
    LISTS = 12
    """The registers of the key. Then the moves, which fill the registers of the batch that goes on."""


class Move(IntEnum):
    """`target[i] = heap[addresses[i] + offset]`, which loads a word of a row or carries a register over."""

    ADDRESSES = 0
    OFFSET = 1
    TARGET = 2


MOVE_SIZE = len(Move)


class Opcode(IntEnum):
    SCAN = 0
    """Gives the addresses of the source's rows, which the workers share out."""
    PAIR = 1
    """Gives the address of each row of a vector, for each binding."""
    FOLLOW = 2
    """Gives the address of each row on the chains that start at `LEFT`. It keeps their bindings in `RIGHT`."""
    EXPAND = 3
    """Gives each value of the lanes with the base `LEFT` and the mask `RIGHT`."""
    FILTER = 4
    """Keeps the bindings where `LEFT` is not 0."""
    COMPUTE = 5
    """`DETAIL` is the sign bit if the numbers have a sign."""
    PROBE = 6
    """Gives the start of the key's chain, or if `DETAIL` packs the last word of the key, its mask. Else it gives 0."""
    EMIT = 7
    """Makes candidates of the key, whose last word `DETAIL` masks, and `LEFT`."""


class Operator(IntEnum):
    AND = 0
    AND_NOT = 1
    OR = 2
    XOR = 3
    SHIFT_LEFT = 4
    SHIFT_RIGHT = 5
    LANE = 6
    """The mask that has only the value on the right, for the base on the left."""
    EQUAL = 7
    NOT_EQUAL = 8
    LESS = 9
    AT_MOST = 10
    MINIMUM = 11
    MAXIMUM = 12
    ADD = 13
    SUBTRACT = 14
    MULTIPLY = 15
    DIVIDE = 16
    POWER = 17
