import { useResource } from "../api/hooks";
import type { Api } from "../api/types";
import { duration, money, now, number, percent } from "../text";
import { Badge, Bar, Card } from "./layout";
import { Table } from "./table";

type Budget = Api<"Budget">;

const MOST_SHOWN = 50;
const COLOURS = { open: "--accent", near: "--warn", spent: "--bad" };
const PENALTIES = { stop: "No new starts", serve_last: "Served last", warn: "Only a warning" };

const holderOf = ({ user, queue }: Budget) => [user, queue].filter(Boolean).join(" in ") || "The cluster";
const sizeOf = (budget: Budget) =>
  budget.is_money ? money(budget.amount, budget.currency) : `${number(budget.amount, 4)} GPU hours`;

/** Nothing, if there are none. */
export function BudgetsCard() {
  const budgets = useResource<Api<"BudgetList">>("/v1/budgets", { atMostEvery: 5 }).data?.budgets;
  if (!budgets?.length) return null;
  return (
    <Card title="Budgets">
      <Table
        rows={budgets.toSorted((a, b) => b.spent / b.amount - a.spent / a.amount).slice(0, MOST_SHOWN)}
        columns={[
          { title: "Of", cell: holderOf },
          { title: "Budget", kind: "wide", cell: (budget) => `${sizeOf(budget)} a ${budget.per}` },
          { title: "Spent", kind: "num", cell: (budget) => percent(budget.spent, budget.amount) },
          {
            title: "",
            kind: "text",
            cell: (budget) => <Bar whole={budget.amount} parts={[[budget.spent, COLOURS[budget.state]]]} />,
          },
          { title: "State", cell: (budget) => <Badge state={budget.state} /> },
          { title: "When spent", kind: "wide", cell: (budget) => PENALTIES[budget.when_spent] },
          { title: "Anew in", kind: "num wide", cell: (budget) => duration(budget.until - now()) },
        ]}
      />
      {budgets.length > MOST_SHOWN && (
        <p class="quiet">
          These are the most spent. <code>muster budgets</code> lists all.
        </p>
      )}
    </Card>
  );
}
