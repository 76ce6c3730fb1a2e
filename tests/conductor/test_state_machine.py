"""Random requests never leave a node where nobody can move it on."""

from hypothesis import given, settings
from hypothesis import strategies as st

from baremetal_ha.inventory.transitions import TRANSITIONS
from baremetal_ha.model.states import State, Verb

STEPS = st.lists(
    st.sampled_from(
        [
            {"interface": "deploy", "step": "hold"},
            {"interface": "deploy", "step": "wait", "args": {"seconds": 600}},
            {"interface": "power", "step": "reboot"},
            {"interface": "bios", "step": "factory_reset"},
            {"interface": "raid", "step": "unknown"},
        ]
    ),
    min_size=1,
    max_size=3,
)
STEPS_KEY = {Verb.CLEAN: "clean_steps", Verb.SERVICE: "service_steps"}


def test_any_walk_through_the_verbs_keeps_the_node_coherent(deploy):
    api = deploy().api

    @settings(max_examples=12)
    @given(st.randoms(use_true_random=False), st.data())
    def walk(random, data):
        node = api.enroll()
        state = State(api.move(node, "manage")["provision_state"])
        for _ in range(14):
            allowed = [verb for verb in Verb if (state, verb) in TRANSITIONS]
            assert allowed, f"nothing leads out of {state}"
            verb = random.choice(allowed if random.random() < 0.8 else list(Verb))
            body = {STEPS_KEY[verb]: data.draw(STEPS)} if verb in STEPS_KEY else {}
            if verb is Verb.RESCUE:
                body = {"rescue_password": "s3cret"}
            answer = api.send("PUT", f"/v1/nodes/{node}/states/provision", {"target": verb} | body)
            assert answer.status_code == (202 if verb in allowed else 400), answer.text

            shown = api.wait_for(node, reservation=None)
            before, state = state, State(shown["provision_state"])
            assert verb in allowed or state is before
            at_work = state.endswith(("wait", "hold"))
            assert bool(shown["clean_step"] or shown["service_step"]) == at_work
            assert bool(shown["last_error"]) or not state.endswith("failed")

    walk()
