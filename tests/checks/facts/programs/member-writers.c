#include <stdio.h>
#include <string.h>

struct account { long balance, limit; };
struct loan { long balance, limit; };

void pay(struct account *account, struct loan *loan) {
    account->balance -= 1; // FINDING `account.balance` is written here
    account->limit = account->balance;
    loan->balance = 0;
}
void reset(struct account *account) {
    memset(account, 0, sizeof *account); // FINDING `account.balance` is written here
    scanf("%ld", &account->balance); // FINDING the address of `account.balance` is handed on
    scanf("%ld", &account->limit);
    memcpy(&account->limit, &account->balance, sizeof(long));
}

struct account own;
struct { long id; struct account account; } customer;
void read_globals(void) {
    scanf("%ld", &own.balance); // FINDING is handed on
    scanf("%ld", &own.limit);
    scanf("%ld", &customer.account.balance); // FINDING is handed on
    scanf("%ld", &customer.id);
}
