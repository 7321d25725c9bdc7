package store

import (
	"slices"
	"strings"
)

// Table is one table of the schema.
type Table struct {
	Name    string
	Columns []string
	// Key is the primary key, if there is one, and Serial its column if the database numbers the rows.
	Key    []string
	Serial string
}

// Has reports whether the table has a column.
func (t Table) Has(column string) bool { return slices.Contains(t.Columns, column) }

// Schema reads the store's version and its tables, by name.
func (tx *Tx) Schema() (version int, tables []Table, err error) {
	if version, err = tx.store.dialect.version(tx); err == nil {
		tables, err = tx.store.dialect.tables(tx)
	}
	return version, tables, err
}

func (*sqliteDialect) tables(tx *Tx) ([]Table, error) {
	return List(tx, `SELECT t.name, group_concat(c.name ORDER BY c.cid), coalesce(group_concat(c.name ORDER BY c.pk) FILTER (WHERE c.pk > 0), ''),
			coalesce(max(c.name) FILTER (WHERE c.pk > 0 AND c.type = 'INTEGER'), '')
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' GROUP BY t.name ORDER BY t.name`, nil, scanTable)
}

func scanTable(scan Scan) (t Table, err error) {
	var columns, key string
	err = scan(&t.Name, &columns, &key, &t.Serial)
	if t.Columns = strings.Split(columns, ","); key != "" {
		t.Key = strings.Split(key, ",")
	}
	if len(t.Key) > 1 {
		t.Serial = ""
	}
	return t, err
}
