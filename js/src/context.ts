import { createContext } from "preact";
import type { Send, Specs } from "./types";

/** What any component may need. `live` is false on a saved page, where there is no Python. */
export const Session = createContext<{ send: Send; live: boolean; specs: Specs }>({
  send: () => {},
  live: false,
  specs: {},
});
