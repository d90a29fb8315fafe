import {byId, fieldsOf, fromTemplate, keyedChildren, show} from "./dom.js";
import {count, percent, size} from "./format.js";

function encodingRow() {
  const fields = fromTemplate("encoding");
  /** @param {import("./types.js").Compression} work */
  function update({encoding, replies, bytes_in: before, bytes_out: after}) {
    show(fields.name, encoding);
    show(fields.replies, count(replies));
    show(fields.before, size(before));
    show(fields.after, size(after));
    show(fields.saved, percent(before - after, before));
  }
  return {root: fields.root, update};
}

/** @returns {(reading: import("./types.js").Reading) => void} */
export function compressionView() {
  const section = fieldsOf(byId("compression"));
  const showRows = keyedChildren(section.items, encodingRow);
  return ({status: {compression}}) => {
    section.root.hidden = !compression;
    showRows(new Map((compression || []).map((work) => [work.encoding, work])));
  };
}
