import type { FunctionComponent } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef, useState } from "preact/hooks";
import { Refusal, sessionKey } from "./api/client";
import { useAction, useResource } from "./api/hooks";
import { useLostSince } from "./api/live";
import { signOut } from "./api/session";
import type { Api, Role } from "./api/types";
import { Select } from "./parts/controls";
import { Page } from "./parts/layout";
import { Empty, Loaded, Problem } from "./parts/states";
import { followLinks, link, useAddress } from "./router";
import { Site, SiteContext } from "./site";
import { clock, words } from "./text";
import { chooseTheme, chosenTheme } from "./theme";
import { Audit } from "./views/audit";
import { JobPage } from "./views/job";
import { Jobs } from "./views/jobs";
import { ClusterMap } from "./views/map";
import { NodePage } from "./views/node";
import { Nodes } from "./views/nodes";
import { Overview } from "./views/overview";
import { PipelinePage } from "./views/pipeline";
import { Pipelines } from "./views/pipelines";
import { Queues } from "./views/queues";
import { Services } from "./views/services";
import { SignIn } from "./views/sign_in";
import { Submit } from "./views/submit";
import { Timeline } from "./views/timeline";
import { Usage } from "./views/usage";
import { WhatIf } from "./views/what_if";

interface View {
  path: string;
  title: string;
  Whole: FunctionComponent;
  /** For the path with one more part. */
  One?: FunctionComponent<{ name: string }>;
  role?: Role;
}

const VIEWS: View[] = [
  { path: "", title: "Overview", Whole: Overview },
  {
    path: "jobs",
    title: "Jobs",
    Whole: Jobs,
    One: ({ name }) => (name === "new" ? <Submit /> : <JobPage name={name} />),
  },
  { path: "pipelines", title: "Pipelines", Whole: Pipelines, One: PipelinePage },
  { path: "services", title: "Services", Whole: Services },
  { path: "map", title: "Map", Whole: ClusterMap },
  { path: "queues", title: "Queues", Whole: Queues },
  { path: "timeline", title: "Timeline", Whole: Timeline },
  { path: "nodes", title: "Nodes", Whole: Nodes, One: NodePage },
  { path: "usage", title: "Usage", Whole: Usage },
  { path: "whatif", title: "What if", Whole: WhatIf },
  { path: "audit", title: "Audit", Whole: Audit, role: "administrator" },
];

function Content({ parts: [path = "", name, ...rest] }: { parts: string[] }) {
  const [fault] = useErrorBoundary() as [unknown, unknown];
  const view = VIEWS.find((each) => each.path === path);
  if (fault)
    return (
      <Problem
        error={
          new Refusal("system", "This view could not be drawn", "Check its address, or reload the page.")
        }
      />
    );
  if (view && name === undefined) return <view.Whole />;
  if (view?.One && name !== undefined && rest.length === 0) return <view.One name={name} />;
  return (
    <Page title="Not found">
      <Empty title="There is no such page">
        <a href={link()}>Go to the overview</a>
      </Empty>
    </Page>
  );
}

function Account({ site }: { site: Site }) {
  const [theme, setTheme] = useState(chosenTheme);
  const action = useAction();
  useEffect(() => chooseTheme(theme), [theme]);
  return (
    <footer class="account">
      <p>
        {site.user} <span class="quiet">{site.user && words(site.role)}</span>
      </p>
      <Select
        label="Theme"
        value={theme}
        onChange={setTheme}
        options={[
          ["auto", "System theme"],
          ["light", "Light"],
          ["dark", "Dark"],
        ]}
      />
      <button onClick={() => action.run(signOut)}>Sign out</button>
      <Problem error={action.error} />
    </footer>
  );
}

function jumpToSearch(event: KeyboardEvent): void {
  const search = document.querySelector<HTMLElement>("input[type=search]");
  if (event.key !== "/" || !search || (event.target as Element).matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
}

function Console({ refusal }: { refusal?: Refusal }) {
  const { parts } = useAddress();
  const lostAt = useLostSince();
  const status = useResource<Api<"Status">>("/v1/status", { atMostEvery: 60, atLeastEvery: 60 });
  const queues = useResource<Api<"QueueList">>("/v1/queues", { atMostEvery: 60, atLeastEvery: 60 }).data
    ?.queues;
  const site = useMemo(() => new Site(queues ?? [], status.data), [status.data, queues]);
  const main = useRef<HTMLElement>(null);
  const place = parts.join("/");
  const [firstPlace] = useState(place);
  useEffect(() => {
    if (document.activeElement !== document.body || place !== firstPlace)
      main.current?.focus({ preventScroll: true });
  }, [place, firstPlace]);
  useEffect(() => {
    document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [place, site.role]);
  useEffect(() => {
    addEventListener("keydown", jumpToSearch);
    return () => removeEventListener("keydown", jumpToSearch);
  }, []);

  return (
    <SiteContext.Provider value={site}>
      <div class="frame" onClick={followLinks}>
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <nav aria-label="Views">
          <span class="brand">muster</span>
          {VIEWS.filter(({ role }) => !role || site.isAtLeast(role)).map(({ path, title }) => (
            <a href={link(path)} aria-current={path === (parts[0] ?? "") ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <main ref={main} tabIndex={-1} class="stack">
          {lostAt && (
            <div class="notice warn lost" role="alert">
              <p>
                <strong>The connection to the server is lost.</strong> This is how things stood at{" "}
                {clock(lostAt)}. Reconnecting…
              </p>
            </div>
          )}
          {place === firstPlace &&
            (refusal?.code === "conflict" ? (
              <p class="notice">{refusal.message}</p>
            ) : (
              <Problem error={refusal} />
            ))}
          <Loaded resource={status}>{() => <Content key={place} parts={parts} />}</Loaded>
        </main>
        <Account site={site} />
      </div>
    </SiteContext.Provider>
  );
}

/** `refusal` is of a sign-in that the address has brought. */
export function App({ refusal }: { refusal?: Refusal }) {
  const [key, setKey] = useState(sessionKey.get);
  const [firstKey] = useState(key);
  useEffect(() => {
    const note = () => setKey(sessionKey.get());
    addEventListener("storage", note);
    note();
    return () => removeEventListener("storage", note);
  }, []);
  const pending = key === firstKey ? refusal : undefined;
  return key === null ? (
    <SignIn refusal={pending ?? sessionKey.endedBy} />
  ) : (
    <Console key={key} refusal={pending} />
  );
}
