// How much of max_memory is used, and what is being given up.

import {byId, fieldsOf, show} from "./dom.js";
import {counted, size} from "./format.js";

const fields = fieldsOf(byId("overview"));

/** @param {import("./types.js").Reading} reading */
export function showMemory({status: {memory}}) {
  const {limit, used, pressure, shed_connections: shed} = memory;
  const isShort = pressure === "shedding" || pressure === "refusing";
  const tone = isShort ? "bad" : pressure === "trimming" ? "warn" : "good";
  show(byId("memory"), limit ? `Memory ${size(used)} of ${size(limit)}` : "", tone);
  const refusals = pressure === "refusing" ? ", and new requests are refused" : "";
  show(fields["memory-pressure"], isShort ? `Memory is short: ${counted(shed, "connection")} closed${refusals}.` : "");
}
