// Whether the view of the cluster is current, and which of its objects have faults.

import {byId, fieldsOf, show} from "./dom.js";
import {counted} from "./format.js";

const fields = fieldsOf(byId("overview"));
const MAX_FAULTS_SHOWN = 3;

/** @param {import("./types.js").Reading} reading */
export function showKubernetes({status: {kubernetes}}) {
  if (!kubernetes) {
    const targets = [byId("kubernetes"), fields["kubernetes-error"], fields["kubernetes-faults"]];
    for (const target of targets) show(target, "");
    return;
  }
  const {synced, error, faulty, faults} = kubernetes;
  show(byId("kubernetes"), synced ? "Cluster current" : "Cluster stale", synced ? "good" : "bad");
  show(fields["kubernetes-error"], error ? `Calls to the API server fail: ${error}` : "");
  const first = faults.slice(0, MAX_FAULTS_SHOWN).map(({object, message}) => `${object}: ${message}.`);
  show(fields["kubernetes-faults"], faulty ? `${counted(faulty, "object")} with a fault. ${first.join(" ")}` : "");
}
