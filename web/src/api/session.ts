import { call, Refusal, request, sessionKey, withQuery } from "./client";
import type { Api, Input } from "./types";

const TRIP = "muster-sign-in";
const redirectUri = (): string => `${location.origin}/console/`;

interface Trip {
  state: string;
  verifier: string;
  from: string;
}

async function begin(body: Input<"SessionRequest">, headers?: Record<string, string>): Promise<void> {
  sessionKey.set((await call<Api<"Session">>("/v1/session", { method: "POST", body, headers })).key);
}

export async function signInByToken(token: string): Promise<void> {
  if (!/^[\x21-\x7e]+$/.test(token))
    throw new Refusal("invalid", "That is not a token", "Paste it whole, and alone.");
  await begin({}, { Authorization: `Bearer ${token}` });
}

export async function signOut(): Promise<void> {
  await request("/v1/session", { method: "DELETE" });
  sessionKey.set(null);
}

function base64url(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

const randomText = (): string => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** The authorization code flow, with PKCE (RFC 7636). */
export async function leaveForProvider(): Promise<void> {
  const place = await call<Api<"BrowserSignIn">>("/v1/login/browser");
  const trip: Trip = {
    state: randomText(),
    verifier: randomText(),
    from: location.pathname + location.search,
  };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(trip.verifier));
  sessionStorage.setItem(TRIP, JSON.stringify(trip));
  const query = withQuery("", {
    response_type: "code",
    client_id: place.client_id,
    scope: place.scopes.join(" "),
    redirect_uri: redirectUri(),
    state: trip.state,
    code_challenge: base64url(new Uint8Array(digest)),
    code_challenge_method: "S256",
  });
  location.assign(place.url + (place.url.includes("?") ? query.replace("?", "&") : query));
}

/** Signs in with what the address has brought, a ticket or the provider's code, and takes that out of it. */
export async function arrive(): Promise<void> {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) {
    history.replaceState(null, "", location.pathname + location.search);
    // Or a link from someone else would make what you submit theirs.
    const status = sessionKey.get() && (await call<Api<"Status">>("/v1/status").catch(() => null));
    if (status)
      throw new Refusal("conflict", `You are signed in as ${status.user} already, so the link was not used.`);
    return begin({ ticket });
  }
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state") || !(answer.has("code") || answer.has("error"))) return;
  const trip = JSON.parse(sessionStorage.getItem(TRIP) ?? "null") as Trip | null;
  sessionStorage.removeItem(TRIP);
  history.replaceState(null, "", trip?.from ?? "/console/");
  if (trip?.state !== answer.get("state"))
    throw new Refusal("invalid", "That sign-in was not begun here", "Try again.");
  const code = answer.get("code");
  if (!code)
    throw new Refusal("forbidden", "The identity provider refused", answer.get("error_description") ?? "");
  return begin({ code, code_verifier: trip.verifier, redirect_uri: redirectUri() });
}
