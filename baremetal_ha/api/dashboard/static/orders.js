// The buttons that give orders to the Instance HA API.

import { instanceHa } from "./api.js";
import { ask } from "./ask.js";
import { href } from "./format.js";
import { spelt } from "./tones.js";
import { button } from "./widgets.js";

function asking(label, question, about) {
  const danger = question.danger ?? true;
  return button(label, () => ask({ verb: label, ...question }), {
    danger: danger && !about,
    about,
  });
}

const order = (recovery, verb) => () =>
  instanceHa.send("POST", ["recoveries", recovery.uuid, verb]);

const startJob = (host, verb) => async () => {
  const { job } = await instanceHa.send("POST", ["hosts", host.uuid, verb]);
  location.hash = href("jobs", job.uuid);
};

export const confirmFence = (recovery) =>
  asking("Confirm fence", {
    title: `Is ${recovery.host_name} really off?`,
    text:
      "Its servers will be started elsewhere on your word alone. If it still runs, two copies " +
      "of each server will write to the same disks.",
    typed: recovery.host_name,
    run: order(recovery, "confirm_fence"),
    done: "The fence is confirmed.",
  });

export const approveFence = (recovery) =>
  asking("Approve fence", {
    title: `Power ${recovery.host_name} off on your word?`,
    text:
      "If the fault is Nova's or the network's, this stops servers that are running well. " +
      "The fence is still proved before any server moves.",
    run: order(recovery, "approve_fence"),
    done: "The fence is approved.",
  });

export const cancelRecovery = (recovery) =>
  asking("Cancel recovery", {
    title: `Cancel the recovery of ${recovery.host_name}?`,
    text: "Moves under way go on, and no other server is moved. A fenced host stays off.",
    run: order(recovery, "cancel"),
    done: "The recovery is being cancelled.",
  });

export const retryRecovery = (recovery) =>
  asking("Retry", {
    title: `Go on with the recovery of ${recovery.host_name}?`,
    text: "It continues from the task that failed, and moves the servers that are still there.",
    danger: false,
    run: order(recovery, "retry"),
    done: "The recovery goes on.",
  });

export function pauseOrResume(segment) {
  const set = (paused) => () =>
    instanceHa.send("PUT", ["segments", segment.uuid, "settings"], {
      body: { settings: { paused } },
    });
  if (segment.paused) {
    return asking("Resume segment", {
      title: `Resume ${segment.name}?`,
      text: "Every recovery that waits in it goes on, and may power a host off.",
      danger: false,
      run: set(false),
      done: `Segment ${segment.name} is resumed.`,
    });
  }
  return asking("Pause segment", {
    title: `Pause ${segment.name}?`,
    text: "Every recovery in it waits, and so does each new one, until you resume the segment.",
    danger: false,
    run: set(true),
    done: `Segment ${segment.name} is paused.`,
  });
}

export const canRelease = (host) => host.on_maintenance || Boolean(host.held_by);

export const releaseHost = (host, { inRow } = {}) =>
  asking(
    "Release host",
    {
      title: `Return ${host.name} to service?`,
      text: "It is powered on, and once it reports to Nova it takes servers again. Mend it first.",
      danger: false,
      run: startJob(host, "release"),
      done: `${host.name} is being released.`,
    },
    inRow && host.name,
  );

export const testFence = (host) =>
  asking(
    "Test fence",
    {
      title: `Power ${host.name} off and on again?`,
      text: "This proves that its BMC is the right one. It is refused if the host has any server.",
      run: startJob(host, "fence_test"),
      done: `The fence of ${host.name} is being tested.`,
    },
    host.name,
  );

export const dismissAlarm = (alarm) =>
  asking(
    "Dismiss",
    {
      title: "Dismiss this alarm?",
      text: [alarm.message, " Dismissing it mends nothing."],
      danger: false,
      run: () => instanceHa.send("DELETE", ["alarms", alarm.uuid]),
      done: "The alarm is dismissed.",
    },
    [spelt(alarm.kind), alarm.host_name].filter(Boolean).join(", "),
  );
