"""Adds the flow of pointers through memory: into and out of containers, and through the places that hold pointers."""

import numpy as np
from numpy.typing import ArrayLike

from headrace.llvm.code import Kind, Op
from headrace.memory.dependence.accesses import PointerMoves
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.carriers.containers import BOTH, Cargo, members_at
from headrace.memory.dependence.carriers.contents import Contents
from headrace.memory.dependence.carriers.pointer_flow import PointerFlow, Role
from headrace.memory.dependence.carriers.states import Link
from headrace.memory.dependence.footprints import Footprints, find_footprints
from headrace.memory.dependence.insensitive import InsensitiveMemory
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, join, number_rows, reachable
from headrace.ops.tables import rows_at


class Places:
    """Each region that may hold a pointer has two nodes: one for what the program stores, and one for what it loads.

    The address of new memory reads the first and fills the second. So two runs of one allocation do not meet there.
    """

    def __init__(self, flow: PointerFlow, memory: InsensitiveMemory, contents: Contents) -> None:
        self._flow, self._memory, self._contents, regions = flow, memory, contents, flow.regions
        self._values, self._is_writable = regions.uses.values, ~regions.is_constant[regions.object_of]
        self._stored, self._loaded = np.full((2, len(regions.object_of)), NONE, np.uint32)
        held = where(contents.has_pointers)
        # All of a library's memory is one constant object.
        role = np.where(self._is_writable[held], Role.PLACE, Role.PLACES)
        self._stored[held], self._loaded[held] = (flow.nodes.add(role, NONE, NONE, NONE, BOTH, 0, 0) for _ in range(2))
        self._accessing: list[Words] = []

        self._add_stores()
        self._add_loads()
        self._add_copies()
        self._add_library_moves()
        self._add_initial_values()
        self.behind = self._add_library_accesses()
        """For each access that a library makes behind a pointer, a node of that pointer. Else `NONE`."""
        self._add_origins()
        flow.link(Link.MOVE, self._stored[held], self._loaded[held], BOTH)

    @property
    def accessing(self) -> Words:
        """The loads and stores of places, and the points-to sets of their addresses."""
        return np.hstack(self._accessing)

    def _made_by(self, op: Op) -> Words:
        """The accesses that such instructions make, outside a `va_list`."""
        memory, is_listed = self._memory, self._flow.moves.is_listed
        is_own = (memory.node == memory.row) & (lookup(self._values.op, memory.row, Op.CALL) == op)
        return where(is_own & memory.moves_data & ~lookup(is_listed, memory.addresses.pointer, False))

    def _handles(self, accesses: Words) -> Words:
        pointer, depth = self._memory.addresses.pointer[accesses], self._memory.addresses.depth[accesses]
        return self._flow.handles(np.where(depth == 0, pointer, np.uint32(NONE)), Cargo.POINTERS)

    def _add_loads(self) -> None:
        flow, accesses, cargo = self._flow, self._made_by(Op.LOAD), self._flow.nodes.rows.cargo
        accesses = accesses[cargo[self._memory.row[accesses]] != 0]
        rows, handles = self._memory.row[accesses], self._handles(accesses)
        is_held = handles != NONE
        flow.link(Link.LOAD, handles[is_held], rows[is_held], cargo[rows[is_held]])
        self._read(self._memory.footprints, accesses[~is_held], rows[~is_held], Link.FETCH, self._loaded)
        self._accessing.append(np.stack([rows, self._memory.addresses.sets[accesses]])[:, ~is_held])

    def _add_stores(self) -> None:
        flow, values, regions, accesses = self._flow, self._values, self._flow.regions, self._made_by(Op.STORE)
        rows = self._memory.row[accesses]
        stored, addresses = values.stored(rows), values.address(rows)
        cargo = flow.cargoes.behind[addresses] * (regions.set_of(stored) != 0)
        chosen = where((cargo != 0) & (values.kind[stored] == Kind.POINTER))
        nodes = flow.add_uses(Role.STORE, stored[chosen], rows[chosen], cargo[chosen])
        self._write(accesses[chosen], nodes, self._owns(addresses[chosen], nodes))

        # A struct in registers, or an integer, may put there any pointer that the points-to analysis found.
        chosen = where((cargo != 0) & np.isin(values.kind[stored], (Kind.INTEGER, Kind.AGGREGATE, Kind.VECTOR)))
        is_number = values.kind[stored[chosen]] == Kind.INTEGER
        conversions = regions.lowered.addressing.conversions
        is_address = conversions.may_hold_pointer(addresses[chosen]) & (not conversions.is_typed)
        is_address |= flow.cargoes.is_disguised[stored[chosen]]
        atomic = np.append(self._made_by(Op.EXCHANGE), self._made_by(Op.COMPARE_EXCHANGE))
        writes = np.append(accesses[chosen[~is_number | is_address]], atomic[self._memory.is_write[atomic]])
        origins, which = self._held_at(writes)
        self._write(writes[which], origins, False)

    def _held_at(self, accesses: Words) -> tuple[Words, Words]:
        """Origins for any pointer that the points-to analysis found in the accessed objects, and each one's index."""
        held, which = self._flow.regions.dereference(self._memory.addresses[accesses])
        return self._flow.add_nodes(Role.ADDRESS, self._memory.row[accesses[which]], BOTH, held.sets), which

    def _owns(self, addresses: Words, stored: Words) -> Mask:
        """For each store, whether some store gives its member, or its kind of container, a block from the heap."""
        flow, nodes, links = self._flow, self._flow.nodes.rows, self._flow.links.rows
        blocks = where((nodes.role == Role.NEW) & (lookup(self._values.op, nodes.value, Op.LOCAL) == Op.CALL))
        is_block = reachable(group(len(nodes.role), links.source, links.target), blocks)
        struct, offset = members_at(flow.regions.uses, flow.regions.lowered, addresses)
        offset = np.where(struct == NONE, addresses, offset * flow.cargoes.is_apart[addresses])
        place, places = number_rows(np.stack([struct, offset]))
        return mask_of(place[is_block[stored]], places.shape[1])[place]

    def _write(self, accesses: Words, nodes: Words, is_owned: Mask | bool) -> None:
        flow, handles, is_owned = self._flow, self._handles(accesses), np.broadcast_to(is_owned, nodes.shape)
        is_held, cargo = handles != NONE, flow.nodes.rows.cargo[nodes]
        kinds = np.where(is_owned[is_held], Link.PUT_OWNED, Link.PUT)
        flow.link(kinds, nodes[is_held], handles[is_held], cargo[is_held])
        kinds = np.where(is_owned[~is_held], Link.STORE_OWNED, Link.STORE)
        self._fill(self._memory.footprints, accesses[~is_held], nodes[~is_held], kinds, self._stored, self._is_writable)
        self._accessing.append(np.stack([nodes, self._memory.addresses.sets[accesses]])[:, ~is_held])

    def _add_library_moves(self) -> None:
        flow, memory = self._flow, self._memory
        writers, given = PointerMoves.concatenated(memory.log.stored_pointers)
        writes = where(memory.moves_data & memory.is_write)
        accesses, which = join(group(memory.node_count, memory.node[writes], writes), writers)
        # A call that moves a stream's own pointers on changes nothing here.
        is_kept = (given.pointer[which] != memory.addresses.pointer[accesses]) | (given.depth[which] != 1)
        accesses = accesses[is_kept]
        self._write(accesses, self._library_pointers(given[which[is_kept]], memory.row[accesses]), False)

        calls, given = PointerMoves.concatenated(memory.log.returned_pointers)
        chosen = where((given.pointer != NONE) & (given.depth == 1))
        for cargo in Cargo:
            handles = flow.handles(calls[chosen], cargo)
            at = chosen[handles != NONE]
            flow.link(Link.MOVE, self._library_pointers(given[at], calls[at]), handles[handles != NONE], cargo)

    def _library_pointers(self, given: AddressSets, at: Words) -> Words:
        """A node for each: an argument, what an argument points to, or else the library's own memory."""
        flow, nodes = self._flow, np.empty_like(at)
        is_given, is_loaded = ((given.pointer != NONE) & (given.depth == depth) for depth in (0, 1))
        nodes[is_given] = flow.add_uses(Role.VALUE, given.pointer[is_given], at[is_given], BOTH)
        nodes[is_loaded] = flow.add_nodes(Role.VALUE, at[is_loaded], BOTH, given.sets[is_loaded])
        holders = flow.add_uses(Role.VALUE, given.pointer[is_loaded], at[is_loaded], Cargo.POINTERS, is_whole=True)
        flow.link(Link.LOAD, holders, nodes[is_loaded], BOTH)
        for role, is_chosen in (
            (Role.NEW, ~is_given & (given.depth == 0)),
            (Role.ADDRESS, ~is_loaded & (given.depth > 0)),
        ):
            nodes[is_chosen] = flow.add_nodes(role, at[is_chosen], BOTH, given.sets[is_chosen])
        return nodes

    def _add_library_accesses(self) -> Words:
        addresses, row = self._memory.addresses, self._memory.row
        chosen, nodes = where((addresses.depth > 0) & (addresses.pointer != NONE)), np.full(len(row), NONE, np.uint32)
        use, (at, pointers) = number_rows(np.stack([row[chosen], addresses.pointer[chosen]]))
        cargo = np.where(self._flow.moves.is_listed[pointers], BOTH, Cargo.POINTERS)
        nodes[chosen] = self._flow.add_uses(Role.VALUE, pointers, at, cargo, is_whole=True)[use]
        return nodes

    def _add_copies(self) -> None:
        flow, memory, footprints = self._flow, self._memory, self._memory.footprints
        pointer, sets = memory.addresses.pointer, memory.addresses.sets
        is_plain = (pointer != NONE) & (memory.addresses.depth == 0) & ~lookup(flow.moves.is_listed, pointer, False)
        access_of = np.full(memory.node_count, NONE, np.uint32)
        access_of[memory.node[is_plain & memory.moves_data]] = where(is_plain & memory.moves_data)
        ends = access_of[np.stack(memory.log.copies.rows)]
        reads, writes = ends[:, (ends != NONE).all(axis=0)]
        had, has = flow.cargoes.own[pointer[reads]], flow.cargoes.own[pointer[writes]]

        is_whole = had & has & Cargo.POINTERS != 0
        _, (at, source, target) = number_rows(
            np.stack([memory.row[reads], pointer[reads], pointer[writes]])[:, is_whole]
        )
        sources = flow.add_uses(Role.VALUE, source, at, Cargo.POINTERS)
        flow.link(Link.COPY, sources, flow.add_uses(Role.STORE, target, at, Cargo.POINTERS), Cargo.POINTERS)

        # The rest is copied member by member.
        is_left = (
            ~is_whole
            | (had == BOTH) & (has == BOTH)
            | footprints.touch(self._contents.is_apart & self._contents.has_pointers)[reads]
        )
        # A generic vector or queue keeps its elements in bytes, and takes and gives them by a `void *`.
        elements = np.where(had == BOTH, reads, writes)
        generic = where((had | has == BOTH) & (had & has == Cargo.TEXT) & ~flow.is_vague(sets[elements]))
        origins, which = self._held_at(elements[generic])
        self._fill(footprints, writes[generic[which]], origins, Link.STORE, self._stored, self._is_writable)
        is_left &= (had != Cargo.TEXT) & (has != Cargo.TEXT)
        is_piece = memory.log.memory.rows.size[reads] == flow.regions.uses.code.pointer_size
        nodes = flow.add_nodes(Role.STORE, memory.row[reads[chosen := is_left & is_piece]], BOTH)
        self._read(footprints, reads[chosen], nodes, Link.FETCH, self._loaded)
        self._fill(footprints, writes[chosen], nodes, Link.STORE_OWNED, self._stored, self._is_writable)
        self._accessing.append(np.stack([nodes, sets[writes[chosen]]]))
        chosen = is_left & ~is_piece & (sets[reads] != sets[writes])
        self._add_bulk_copies(reads[chosen], writes[chosen])

    def _add_bulk_copies(self, reads: Words, writes: Words) -> None:
        """Of unknown length. Each member of a struct goes to the same member of any that such a copy fills."""
        flow, regions, footprints = self._flow, self._flow.regions, self._memory.footprints
        is_member = self._contents.has_pointers & (self._contents.is_in_record | self._contents.is_apart)
        sources, targets = (where(footprints.touched(each, len(is_member)) & is_member) for each in (reads, writes))
        both, types = np.append(sources, targets), regions.solution.memory.types[regions.object_of]
        member, members = number_rows(np.stack([types[both], regions.extents()[0][both].astype(np.uint32)]))
        nodes = flow.add_nodes(Role.PLACES, np.full(members.shape[1], NONE, np.uint32), BOTH)[member]
        flow.link(Link.FETCH, self._loaded[sources], nodes[: len(sources)], BOTH)
        flow.link(Link.STORE_OWNED, nodes[len(sources) :], self._stored[targets], BOTH)

    def _add_initial_values(self) -> None:
        flow, regions, given = self._flow, self._flow.regions, self._flow.regions.uses.code.initializers
        chosen = where((self._values.op[given.owner] == Op.GLOBAL) & (flow.cargoes.own[given.value] != 0))
        chosen = chosen[regions.count(regions.set_of(given.value[chosen]), regions.has_regions) > 0]
        owner, value, every = given.owner[chosen], given.value[chosen], np.arange(len(chosen), dtype=np.uint32)
        sets = regions.addresses(value).sets
        nodes = flow.nodes.add(Role.ADDRESS, NONE, value, owner, flow.cargoes.own[value], sets, 0)
        addresses = regions.addresses(owner).moved(given.offset[chosen].astype(np.int64))
        found = find_footprints(regions, addresses, np.ones_like(every), np.zeros(len(every), np.bool_))
        self._fill(found, every, nodes, Link.STORE, self._stored, True)

    def _add_origins(self) -> None:
        flow, nodes, links, contents = self._flow, self._flow.nodes.rows, self._flow.links.rows, self._contents
        is_put, is_deep = np.isin(links.kind, (Link.PUT, Link.PUT_OWNED)), links.cargo & Cargo.POINTERS != 0
        used = np.append(links.source[is_deep | (links.kind == Link.LOAD)], links.target[is_put])
        is_origin = (nodes.role == Role.ADDRESS) & mask_of(used, len(nodes.role)) | (nodes.role == Role.NEW)
        origins = where(is_origin & (nodes.cargo & Cargo.POINTERS != 0))
        count, is_new = np.uint32(len(origins)), nodes.role[origins] == Role.NEW
        found = flow.footprints(np.tile(origins, 2), np.repeat([False, True], count), with_views=True)
        # The members of a record are places of their own, even if a `void *` leads to it.
        is_typed, outside_records = (
            ~is_new & (nodes.cargo[origins] != BOTH),
            ~contents.is_apart & ~contents.is_in_record,
        )
        # As with text, a store that may go to many objects is not taken to reach the pointers that each was made as.
        is_vague = flow.is_vague(nodes.sets[origins])
        for is_chosen, hold, fill, read, is_open in (
            (is_typed, Link.HOLD, Link.FILL, self._loaded, ~contents.is_apart),
            (~is_typed & ~is_new, Link.HOLD, Link.FILL, self._loaded, outside_records),
            (is_new, Link.HOLD_NEW, Link.FILL_NEW, self._stored, outside_records),
        ):
            self._read(found, chosen := where(is_chosen), origins[chosen], hold, read, is_open)
            for places, is_filling in (self._loaded, is_new | is_vague), (self._stored, ~is_new & ~is_vague):
                chosen = where(is_chosen & is_filling)
                self._fill(found, chosen + count, origins[chosen], fill, places, is_open & self._is_writable)

    def _read(
        self, found: Footprints, accesses: Words, nodes: Words, kind: Link, places: Words, is_open: Mask | bool = True
    ) -> None:
        (hubs, which), (region, inner), cargo = self._hubs(found, accesses, nodes, is_open)
        self._flow.link(Link.MOVE, places[region], inner, cargo[inner])
        self._flow.link(kind, hubs, nodes[which], cargo[hubs])

    def _fill(
        self, found: Footprints, accesses: Words, nodes: Words, kinds: ArrayLike, places: Words, is_open: Mask | bool
    ) -> None:
        (hubs, which), (region, inner), cargo = self._hubs(found, accesses, nodes, is_open)
        self._flow.link(np.broadcast_to(kinds, nodes.shape)[which], nodes[which], hubs, cargo[hubs])
        self._flow.link(Link.MOVE, inner, places[region], cargo[inner])

    def _hubs(
        self, found: Footprints, accesses: Words, nodes: Words, is_open: Mask | bool
    ) -> tuple[Words, Words, Words]:
        """A node for each footprint and cargo, paired with its accesses and with its regions. Then all nodes' cargo."""
        flow, members = (
            self._flow,
            rows_at(found.members, (is_open & self._contents.has_pointers)[found.members.region]),
        )
        regions_of = group(found.count, members.footprint, members.region)
        footprint, which = join(group(len(found.access), found.access, found.footprint), accesses)
        footprint, which = (each[regions_of.counts[footprint] > 0] for each in (footprint, which))
        # An origin's own cargo says nothing of the pointers that lie there.
        role, cargo = flow.nodes.rows.role[nodes[which]], flow.nodes.rows.cargo[nodes[which]]
        cargo[(role == Role.ADDRESS) | (role == Role.NEW)] = BOTH
        hub, (used, held) = number_rows(np.stack([footprint, cargo]))
        hubs = flow.add_nodes(Role.PLACES, np.full_like(used, NONE), held)
        return np.stack([hubs[hub], which]), join(regions_of, used, hubs), flow.nodes.rows.cargo
