import type { ReactNode } from 'react';
import { Text } from './text.tsx';

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  /** In a live list, this keeps the focus and the scrolling with their row when others come and go. */
  keyOf?: (row: Row) => string | number;
  /** Cells by heading. A string is shown as text that someone else wrote. */
  columns: Record<string, (row: Row) => ReactNode>;
}

/** On a phone each row becomes a block, with the headings beside its cells. */
export function Table<Row>({ label, rows, keyOf, columns }: Props<Row>): ReactNode {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {Object.keys(columns).map((heading) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, at) => (
          <tr key={keyOf?.(row) ?? at}>
            {Object.entries(columns).map(([heading, cellOf]) => {
              const cell = cellOf(row);
              return (
                <td key={heading} data-heading={heading} className={cell === null ? 'blank' : undefined}>
                  <div>{typeof cell === 'string' || cell === null ? <Text>{cell}</Text> : cell}</div>
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
