import { mountReport } from "./report";
import { mountWidget } from "./widget";

export default { initialize: () => ({ mount: mountWidget }) };

// A saved report holds this same bundle, next to its data.
const saved = document.getElementById("shiftwidgets-report-data");
if (saved?.textContent) void mountReport(saved.textContent);
