import type { Refusal } from "../api/client";
import { useAction, useResource } from "../api/hooks";
import { leaveForProvider, signInByToken } from "../api/session";
import { Field, valuesOf } from "../parts/controls";
import { useTitle } from "../parts/layout";
import { Problem } from "../parts/states";

export function SignIn({ refusal }: { refusal?: Refusal }) {
  const hasProvider =
    useResource("/v1/login", { atMostEvery: Infinity, atLeastEvery: Infinity }).data !== undefined;
  const action = useAction();
  useTitle("Sign in");
  const submit = (event: Event) => {
    const { token = "" } = valuesOf(event);
    action.run(() => signInByToken(token));
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <span class="brand">muster</span>
        <h1>Sign in</h1>
        <Problem error={action.error ?? refusal} />
        {hasProvider && (
          <button type="button" class="primary" onClick={() => action.run(leaveForProvider)}>
            Use single sign-on
          </button>
        )}
        <Field label={hasProvider ? "Or a token" : "Token"}>
          <input name="token" type="password" autocomplete="off" required />
        </Field>
        <button class={hasProvider ? "" : "primary"} aria-disabled={action.isBusy}>
          Sign in
        </button>
        <p class="quiet">
          On the cluster, <code>muster console</code> prints a link that signs you in, and{" "}
          <code>muster token create</code> a token.
        </p>
      </form>
    </main>
  );
}
