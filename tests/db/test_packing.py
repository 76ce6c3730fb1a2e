from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power

TEXT = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\"\\\0\n\x7f'%🌍"))
LOOKS_LIKE_JSON = st.sampled_from(['{"a": 1}', "null", "12", "true", '"a"', "\\u0041", " "])
TIMES = st.datetimes(datetime(1000, 1, 1), timezones=st.just(UTC))


def test_a_packed_row_reads_back_exactly_as_it_was_written(deploy, mariadb):
    db = deploy("api", database={"connection": mariadb.new_database()}).db

    @settings(max_examples=60)
    @given(
        st.builds(
            Node,
            driver=st.just("fake-hardware"),
            description=st.none() | TEXT | LOOKS_LIKE_JSON,
            shard=st.none() | LOOKS_LIKE_JSON,
            extra=st.dictionaries(TEXT, TEXT | st.integers() | st.floats(allow_nan=False)),
            provision_updated_at=st.none() | TIMES | TIMES.map(lambda t: t.replace(microsecond=0)),
            power_state=st.none() | st.sampled_from(Power),
            secure_boot=st.none() | st.booleans(),
        )
    )
    def round_trip(node):
        written = db.write(lambda tx: NODES.insert(tx, node))
        [read] = db.read(lambda tx: NODES.page(tx, limit=1, sort_key="shard", id=written.id))
        assert read == written
        assert list(map(type, vars(replace(read)).values())) == list(
            map(type, vars(replace(written)).values())
        )

    round_trip()


def test_a_row_too_long_to_pack_is_read_whole(deploy, mariadb):
    db = deploy("api", database={"connection": mariadb.new_database()}).db
    most = db.read(lambda tx: tx.sql.exec_driver_sql("SELECT @@max_allowed_packet").scalar_one())
    half = {"a": "x" * (most // 2)}
    node = db.write(lambda tx: NODES.insert(tx, Node(driver="fake-hardware", extra=half)))
    node = db.write(lambda tx: NODES.update(tx, node, properties=half))
    assert db.read(lambda tx: NODES.select(tx) == [node])


def test_rows_longer_than_the_servers_sort_buffer_can_be_sorted(deploy, mariadb):
    db = deploy("api", database={"connection": mariadb.new_database()}).db
    room = db.read(lambda tx: tx.sql.exec_driver_sql("SELECT @@sort_buffer_size").scalar_one())
    for shard in "ba":
        node = Node(driver="fake-hardware", shard=shard, extra={"a": "x" * room})
        db.write(lambda tx, node=node: NODES.insert(tx, node))
    for key, shards in (("shard", ["a", "b"]), ("created_at", ["b", "a"])):
        found = db.read(lambda tx, key=key: NODES.page(tx, limit=9, sort_key=key))
        assert [node.shard for node in found] == shards
