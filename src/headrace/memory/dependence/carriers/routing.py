"""Joins each access of flow-insensitive memory to the pointer that carries its data, or else to its regions.

No text or number gets into a pointer, since a tainted pointer would taint all that it leads to. So the data of a region
and its pointers go separate ways.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import PointerMoves
from headrace.memory.dependence.carriers.containers import Cargo
from headrace.memory.dependence.carriers.contents import Contents
from headrace.memory.dependence.carriers.expansion import Expanded, Expansion
from headrace.memory.dependence.carriers.moves import Moves
from headrace.memory.dependence.carriers.places import Places
from headrace.memory.dependence.carriers.pointer_flow import PointerFlow, Role
from headrace.memory.dependence.carriers.states import OWNED, RECORD, STATES, State, Way, access_state
from headrace.memory.dependence.footprints import Footprints, without_lookalikes
from headrace.memory.dependence.insensitive import InsensitiveMemory
from headrace.memory.pointers.builder import Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import distinct_values
from headrace.ops.tables import Table, rows_at


class Carried(NamedTuple):
    """The nodes at which a pointer carries data. They are in a row."""

    node: Words
    role: Words
    value: Words
    is_written: Mask
    """Whether the data goes back to where the pointer came from."""
    is_behind: Mask
    """Whether a further pointer lies between this one and the data."""


class Routing(NamedTuple):
    carried: Carried
    accessing: Words
    sets: Words
    """The nodes that access shared memory by a points-to set, and those sets."""
    is_member: Mask
    """Whether each only loads or stores a member, so that at least the struct is sure."""
    borrowed: Words
    """As in `Expanded`."""
    scratch: Words
    """The origins of static buffers that a function returns. Each call may well fill those anew."""


class _Ends(NamedTuple):
    """Where data enters or leaves the flow of pointers."""

    fact: Words
    is_input: Words
    node: Words
    """That of an access, or `NONE` for the memory at an origin or an overlay."""


class Router:
    """Give `join` to `build_graph`."""

    routing: Routing

    def __init__(self, calls: Calls, unread: Words, device: hr.Device) -> None:
        """`unread` has the slots of variadic arguments that their callee does not follow."""
        self._calls, self._unread, self._device = calls, unread, device

    def join(self, memory: InsensitiveMemory) -> None:
        self.routing = _Joiner(
            memory, self._calls, Moves(memory.regions, self._calls, self._unread, self._device)
        ).route()


class _Joiner:
    def __init__(self, memory: InsensitiveMemory, calls: Calls, moves: Moves) -> None:
        self._memory, self._graph, self._regions = memory, memory.graph, memory.regions
        memory.footprints = without_lookalikes(memory.regions, memory.footprints)
        self._flow = PointerFlow(memory.regions, calls, moves)
        self._contents = Contents(memory.regions, self._flow.containers)
        self._places = Places(self._flow, memory, self._contents)
        self._is_wanted, sets = self._wanted_objects(), self._flow.nodes.rows.sets
        self._is_open = self._leads_to_wanted(sets)
        self._expansion, self._ends = Expansion(self._flow, self._is_open | (sets == 0)), Table(_Ends)
        self._loaded = memory.new_region_nodes()
        """What is loaded from each region. As in `Places`, new memory has it the other way round."""
        self._direct: list[Words] = []
        pointer, flow = memory.addresses.pointer, self._flow
        self._is_listed = lookup(flow.moves.is_listed, pointer, False)
        self._is_kept = (memory.addresses.depth > 0) & lookup(flow.cargoes.is_handle, pointer, False) & ~self._is_listed
        """For each access, whether it is behind a library's handle, where the program itself put nothing."""

    def route(self) -> Routing:
        for cargo, nodes, is_moved in self._layers():
            self._add_accesses(cargo, nodes, is_moved)
        self._add_origins()
        ends = self._ends.rows
        expanded = self._expansion.add_to(self._graph, ends.fact[ends.is_input != 0], ends.fact[ends.is_input == 0])
        ends = rows_at(ends, expanded.nodes_of(ends.fact) != NONE)
        fact, is_input, node = rows_at(ends, ends.node != NONE)
        self._graph.local.add(*np.where(is_input, [node, expanded.nodes_of(fact)], [expanded.nodes_of(fact), node]))
        self._join_origins(rows_at(ends, ends.node == NONE), expanded)
        return self._describe(expanded)

    def _wanted_objects(self) -> Mask:
        """Those that data can be written to, and that are flow-insensitive or lie under a view that is."""
        regions, values, links = self._regions, self._regions.uses.values, self._regions.solution.memory.links
        is_wanted = mask_of(regions.object_of[self._memory.is_insensitive], len(regions.sizes))
        is_wanted[links.owner[is_wanted[links.view] & (links.is_guessed == 0)]] = True
        # Empty strings share one array that has room for a terminator alone.
        is_array = lookup(values.element_size, regions.lowered.object_row, 0) == 1
        is_empty = is_array & (regions.sizes == 1) & (regions.lowered.object_origin == Origin.GLOBAL)
        is_wanted &= ~regions.is_constant & ~is_empty
        return is_wanted

    def _leads_to_wanted(self, sets: Words) -> Mask:
        return np.greater(self._regions.count(sets, self._is_wanted), 0)

    def _layers(self) -> Iterator[tuple[Cargo, Words, Mask]]:
        """For data and for pointers: the node of each access, and whether it may move such. A copy has one for each."""
        memory, graph, contents, values = self._memory, self._graph, self._contents, self._regions.uses.values
        moved, op = memory.row.copy(), lookup(values.op, memory.row, Op.CALL)
        moved[op == Op.STORE] = values.stored(moved[op == Op.STORE])
        kind = np.where((op == Op.LOAD) | (op == Op.STORE), lookup(values.kind, moved, Kind.VOID), Kind.VOID)
        kind[lookup(self._flow.cargoes.is_disguised, moved, False)] = Kind.AGGREGATE
        kind[np.isin(memory.node, PointerMoves.concatenated(memory.log.stored_pointers).node) & memory.is_write] = (
            Kind.POINTER
        )
        cargo = lookup(self._flow.cargoes.own, memory.addresses.pointer, 0)
        is_behind = (memory.addresses.pointer == NONE) | (memory.addresses.depth > 0)
        is_data = np.isin(kind, (Kind.INTEGER, Kind.FLOAT)) | np.where(
            is_behind, memory.is_write & ~self._is_kept, cargo == Cargo.TEXT
        )

        readers, writers = memory.log.copies.rows
        copy_of = np.full(memory.node_count, NONE, np.uint32)
        copy_of[readers] = copy_of[writers] = np.arange(len(readers))
        copy = copy_of[memory.node]
        is_data |= (copy != NONE) & ~memory.footprints.touch(contents.has_pointers & ~contents.has_data)
        is_data &= kind != Kind.POINTER
        # A block that is resized stays the same object, with each member in its place.
        allocates = self._regions.lowered.constraints.callees.allocates
        moves = memory.moves_data & ~(
            (copy != NONE) & lookup(allocates, lookup(values.function, memory.row, NONE), False)
        )
        reads_text = mask_of(memory.node[(cargo & Cargo.TEXT != 0) | is_data], memory.node_count)[readers]
        for layer, is_moved, fed in (Cargo.TEXT, kind != Kind.POINTER, True), (Cargo.POINTERS, ~is_data, ~reads_text):
            between, is_fed = graph.statement_nodes(graph.nodes.rows.row[writers]), np.broadcast_to(fed, readers.shape)
            graph.local.add(np.append(readers[is_fed], between), np.append(between[is_fed], writers))
            yield layer, np.where(copy == NONE, memory.node, lookup(between, copy, NONE)), is_moved & moves

    def _add_accesses(self, cargo: Cargo, nodes: Words, is_moved: Mask) -> None:
        memory, addresses, contents = self._memory, self._memory.addresses, self._contents
        handles = np.where(addresses.depth > 0, self._places.behind, self._flow.handles(addresses.pointer, cargo))
        # A `va_list` stands for its arguments. Its own memory, which holds them, goes by regions.
        is_carried = is_moved & (handles != NONE) & (~self._is_listed | (addresses.depth > 1))

        is_direct, is_own = is_moved & (~is_carried | self._is_kept), nodes == memory.node
        is_held = contents.has_data if cargo == Cargo.TEXT else contents.has_pointers
        is_copied = is_held if cargo == Cargo.TEXT else is_held & ~contents.has_data
        for is_chosen, is_open in (is_direct & is_own, is_held), (is_direct & ~is_own, is_copied):
            self._join(memory.footprints, nodes, memory.is_write, addresses.sets, is_chosen, is_open)
        self._direct.append(
            np.stack([nodes, addresses.sets])[:, is_direct & ~addresses.is_typed & ~addresses.is_direct]
        )

        is_carried &= self._leads_to_wanted(addresses.sets)
        depths = addresses.depth * ~self._is_listed
        for depth in distinct_values(depths[is_carried]).tolist():
            for is_write in (False, True):
                chosen, state = (
                    where(is_carried & (depths == depth) & (memory.is_write == is_write)),
                    access_state(cargo, depth, is_write),
                )
                for each in (state, RECORD) if state == access_state(Cargo.TEXT, 0, False) else (state,):
                    self._ends.add(self._expansion.facts(each, handles[chosen]), is_write, nodes[chosen])

    def _add_origins(self) -> None:
        def add(state: State, is_chosen: Mask, *, is_input: bool) -> None:
            self._ends.add(self._expansion.facts(state, where(is_chosen & self._is_open)), is_input, NONE)

        (role, _, value, _, held, _, _), cargoes = self._flow.nodes.rows, self._flow.cargoes
        is_origin = (role == Role.ADDRESS) | (role == Role.NEW)
        has_text, has_pointers = (is_origin & (held & each != 0) for each in Cargo)
        is_record = lookup(cargoes.own, value, Cargo.TEXT) & Cargo.TEXT == 0
        read, written = (access_state(Cargo.TEXT, 0, is_write) for is_write in (False, True))
        add(read, has_text & ~is_record, is_input=True)
        add(RECORD, has_text & is_record, is_input=True)
        add(written, has_text, is_input=False)
        add(OWNED, has_text, is_input=False)
        add(read, role == Role.OVERLAY, is_input=False)
        add(written, (role == Role.OVERLAY) & lookup(cargoes.is_over_text, value, False), is_input=True)
        for is_write in (False, True):
            add(access_state(Cargo.POINTERS, 0, is_write), has_pointers, is_input=not is_write)

    def _join_origins(self, ends: _Ends, expanded: Expanded) -> None:
        """Views are left out, since an overlay shows where one is really used."""
        memory, contents, (state, origins) = self._memory, self._contents, self._expansion.split(ends.fact)
        nodes, is_write, role = expanded.nodes_of(ends.fact), ends.is_input == 0, self._flow.nodes.rows.role[origins]
        found = self._flow.footprints(origins, is_write, with_views=False)
        is_text, is_new = np.array([each.cargo == Cargo.TEXT for each in STATES])[state], role == Role.NEW
        is_overlaid, sets = (role == Role.OVERLAY) & is_write, self._flow.nodes.rows.sets[origins]
        is_slot = contents.has_pointers & ~contents.has_data & ~contents.is_apart
        memory.add(
            found, nodes, is_write, is_overlaid, contents.has_data & contents.is_in_struct, self._loaded, self._loaded
        )
        for is_chosen, is_open, is_own in (
            (is_text & ~is_overlaid, contents.has_data, contents.is_text),
            (~is_text, is_slot, ~contents.is_in_record),
        ):
            self._join(found, nodes, is_write, sets, is_chosen & ~is_new, is_open)
            memory.add(found, nodes, is_write, is_chosen & is_new, is_open & is_own, self._loaded, memory.stored)

    def _join(
        self, found: Footprints, nodes: Words, is_write: Mask, sets: Words, is_chosen: Mask, is_open: Mask
    ) -> None:
        """A write that may go to many objects is not taken to reach the pointers that each of them was made as."""
        memory, is_vague = self._memory, is_write & self._flow.is_vague(sets)
        memory.add(found, nodes, is_write, is_chosen & ~is_vague, is_open, memory.stored, self._loaded)
        memory.add(found, nodes, is_write, is_chosen & is_vague, is_open, self._loaded, self._loaded)

    def _describe(self, expanded: Expanded) -> Routing:
        pointers, links, uses = self._flow.nodes.rows, self._flow.links.rows, self._regions.uses
        (state, pointer), nodes = self._expansion.split(expanded.facts), expanded.nodes_of(expanded.facts)
        is_written = np.array([each.way in (Way.WRITTEN, Way.OWNED) for each in STATES])[state]
        sets = pointers.sets * (pointers.role >= Role.OVERLAY)
        accessing, accessed = self._places.accessing
        sets[accessing] = accessed
        returned = links.source[links.is_return != 0]
        returned = returned[(pointers.role[returned] == Role.ADDRESS) & (pointers.value[returned] != NONE)]
        scratch = returned[uses.values.op[uses.places(pointers.value[returned]).base] == Op.GLOBAL]
        is_member = np.isin(pointer, accessing) & ~is_written
        accessing, accessed = np.hstack([*self._direct, [nodes, sets[pointer]]])
        is_behind = np.array([each.depth > 0 for each in STATES])[state]
        return Routing(
            Carried(nodes, self._expansion.roles(expanded.facts), pointers.value[pointer], is_written, is_behind),
            accessing,
            accessed,
            np.append(np.zeros(len(accessing) - len(nodes), np.bool_), is_member),
            expanded.borrowed,
            nodes[np.isin(pointer, scratch)],
        )
