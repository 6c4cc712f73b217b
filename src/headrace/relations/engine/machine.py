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
    staging: hr.u32
    """Where a worker's room for keys starts in its row. Its `Worker` fields and registers come before."""
    candidates: hr.u32
    """Where the rows start that it has derived, and that are not yet stored. Each is a key, a mask and a hash."""
    claims: hr.u32
    """Where it lists the candidates that need more work, up to the end of its row."""
    most_workers: hr.u32
    block: hr.u32
    """How many consecutive rows a worker takes at a time."""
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
    SOURCE = 1
    SOURCE_END = 2
    FILLED = 3
    """Words of candidates."""
    NEW_ROWS = 4
    CHANGED_ROWS = 5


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


class IndexField(IntEnum):
    """An open-addressing hash table. The key's positions in a row follow."""

    ROWS = 0
    SLOTS = 1
    """Its count is of the rows linked so far. With a stride of 2, the slots are followed by a link for each row."""
    KEY_WORDS = 2
    POSITIONS = 3


class PlanField(IntEnum):
    """The constants follow, which start a worker's registers."""

    SOURCE = 0
    ENTRY = 1
    CANDIDATE_WORDS = 2
    CONSTANT_COUNT = 3
    CONSTANTS = 4


class Instruction(IntEnum):
    """A jump is twice an address, plus 1 if it asks that instruction for its next solution. 0 ends the join."""

    OPCODE = 0
    SUCCESS = 1
    FAILURE = 2
    SUBJECT = 3
    """A vector, an index or an `Operator`."""
    RESULT = 4
    LEFT = 5
    RIGHT = 6
    """These three are registers."""
    MASK = 7
    """The register with the lanes of `LEFT`, or 0 if `LEFT` is a single value."""
    FLIP = 8
    """Bits that are flipped before use: all of them to negate a test, or the sign to order signed numbers."""
    KEY_WORDS = 9
    LOADED_WORDS = 10
    LISTS = 11
    """The registers of the key, then the positions in a row of the words to load."""


class Opcode(IntEnum):
    SCAN = 0
    """Loads each row of the source, from `RESULT` on."""
    LOOKUP = 1
    """Loads each row with the key, from `RESULT` on. `RIGHT` keeps its place."""
    EXPAND = 2
    """Gives each value that the lanes hold. `RIGHT` keeps those that are left."""
    MEMBER = 3
    """Keeps the lanes whose tuples the table holds."""
    MATCH = 4
    """Keeps the lane that equals `RIGHT`."""
    COMPUTE = 5
    EMIT = 6


class Operator(IntEnum):
    EQUAL = 0
    NOT_EQUAL = 1
    LESS = 2
    AT_MOST = 3
    ADD = 4
    SUBTRACT = 5
    MULTIPLY = 6
    DIVIDE = 7
    REMAINDER = 8
    POWER = 9
    AND = 10
    OR = 11
    XOR = 12
    SHIFT_LEFT = 13
    SHIFT_RIGHT = 14
    MINIMUM = 15
    MAXIMUM = 16
