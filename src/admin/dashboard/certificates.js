// Whether each ACME name has its certificate.

import {byId, fieldsOf, show} from "./dom.js";
import {counted} from "./format.js";

const fields = fieldsOf(byId("overview"));
const MAX_FAULTS_SHOWN = 3;

/** @param {import("./types.js").Reading} reading */
export function showCertificates({status: {acme}}) {
  const all = acme ? acme.certificates : [];
  const missing = all.filter(({expires}) => !expires).length;
  const faults = all.flatMap(({name, error, storage_error: storageError}) =>
    error || storageError ? [`${name}: ${error || storageError}.`] : []);
  const badge = missing ? `${counted(missing, "certificate")} missing` : counted(all.length, "certificate");
  show(byId("certificates"), all.length ? badge : "", missing ? "bad" : faults.length ? "warn" : "good");
  const first = faults.slice(0, MAX_FAULTS_SHOWN).join(" ");
  show(fields["certificate-faults"], faults.length ? `ACME fails for ${counted(faults.length, "name")}. ${first}` : "");
}
