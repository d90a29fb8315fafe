// Names the file that a thing came from.

/**
 * From the main file's folder. Empty for a config of one file, where it would say the same of everything.
 * @param {string[]} files All of the config's.
 * @param {string | null} file
 * @param {number | null} [line]
 */
export function placeOf(files, file, line) {
  // A cluster's object, such as "HTTPRoute shop/orders", is none of the files.
  if (file && !files.includes(file)) return file;
  if (files.length < 2 || !file) return "";
  const folder = files[0].slice(0, files[0].lastIndexOf("/") + 1);
  const name = file.startsWith(folder) ? file.slice(folder.length) : file;
  return line ? `${name}:${line}` : name;
}
