import type { ComponentChildren } from "preact";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Any of: num (to the right), wide (not on a phone), text (takes the spare width), name (is cut if long). */
  kind?: string;
}

interface Props<Row> {
  rows: Row[];
  columns: (Column<Row> | false)[];
  rowKey?: (row: Row) => string | number;
  total?: Row;
}

export function Table<Row>({ rows, columns, rowKey, total }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  const cells = (row: Row) => shown.map(({ cell, kind }) => <td class={kind}>{cell(row)}</td>);
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {shown.map(({ title, kind }) => (
              <th scope="col" class={kind}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={rowKey?.(row) ?? at}>{cells(row)}</tr>
          ))}
        </tbody>
        {total && (
          <tfoot>
            <tr>{cells(total)}</tr>
          </tfoot>
        )}
      </table>
    </div>
  );
}
