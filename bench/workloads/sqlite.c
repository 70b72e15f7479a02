// usage: sqlite SEED ROUNDS. Fills, queries and changes a shop's database in memory.
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static const char kSchema[] =
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, town TEXT);"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT, item TEXT, price REAL, day INT);"
    "CREATE INDEX by_customer ON sale(customer, day);"
    "CREATE INDEX by_name ON customer(name);";

static const char kRound[] =
    "BEGIN;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)"
    "  INSERT INTO customer(name, town)"
    "  SELECT printf('%x-%d', pick(99999), i), 'town ' || pick(20) FROM n;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)"
    "  INSERT INTO sale(customer, item, price, day)"
    "  SELECT pick(200), 'item ' || pick(90), pick(9000) / 100.0, pick(365) FROM n;"
    "COMMIT;"
    "SELECT town, count(*), round(sum(price)) FROM sale"
    "  JOIN customer ON customer.id = sale.customer GROUP BY town ORDER BY 2, 1;"
    "SELECT upper(name) FROM customer WHERE name LIKE '%a%1%' ORDER BY town, name LIMIT 20;"
    "SELECT item, max(day) FROM sale WHERE customer IN"
    "  (SELECT id FROM customer WHERE length(name) > 7) GROUP BY item HAVING count(*) > 1;"
    "SELECT id, rank() OVER (PARTITION BY item ORDER BY price) FROM sale WHERE day < 40;"
    "UPDATE sale SET price = price * 1.1, day = day + 1 WHERE customer % 7 = pick(7);"
    "DELETE FROM sale WHERE pick(3) = 0;"
    "DELETE FROM customer WHERE id > 200 AND pick(3) = 0;";

static unsigned state, digest;

static unsigned Random(unsigned limit) {
  state = state * 1103515245 + 12345;
  return (state >> 8) % limit;
}

static void Pick(sqlite3_context* context, int count, sqlite3_value** values) {
  sqlite3_result_int(context, Random(sqlite3_value_int(values[0])));
}

static int AddRow(void* unused, int count, char** values, char** names) {
  for (int i = 0; i < count; ++i) digest = digest * 31 + (values[i] ? values[i][0] : 0);
  return 0;
}

static void Execute(sqlite3* database, const char* sql) {
  if (sqlite3_exec(database, sql, AddRow, NULL, NULL) == SQLITE_OK) return;
  fprintf(stderr, "%s\n", sqlite3_errmsg(database));
  exit(1);
}

int main(int argc, char** argv) {
  sqlite3* database;
  state = atoi(argv[1]);
  sqlite3_open(":memory:", &database);
  sqlite3_create_function(database, "pick", 1, SQLITE_UTF8, NULL, Pick, NULL, NULL);
  Execute(database, kSchema);
  for (int round = atoi(argv[2]); round > 0; --round) {
    Execute(database, kRound);
    for (int i = 0; i < 40; ++i) {
      char sql[100];
      snprintf(sql, sizeof sql, "SELECT item, price FROM sale WHERE customer = %u ORDER BY day",
               Random(200));
      Execute(database, sql);
    }
  }
  printf("%u\n", digest);
  return sqlite3_close(database);
}
