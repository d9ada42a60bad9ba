import { render } from "preact";
import { asRefusal } from "./api/client";
import { arrive } from "./api/session";
import { App } from "./app";
import { chooseTheme, chosenTheme } from "./theme";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/views.css";

chooseTheme(chosenTheme());
// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#ticket=") && location.reload());
const refusal = await arrive().then(() => undefined, asRefusal);
render(<App refusal={refusal} />, document.body.appendChild(document.createElement("div")));
