package workload

import (
	"fmt"
	"strings"
)

// Account is something that connections are counted against: a server, one of
// its named reserves, or a pooler's client slots. It is written as in a grant.
type Account string

// ServerAccount is the budget's capacity.
func ServerAccount(budget string) Account { return Account(budget) }

// ReserveAccount is a named reserve.
func ReserveAccount(budget, name string) Account { return Account(budget + "/reserve/" + name) }

// PoolerAccount is a pooler's client slots.
func PoolerAccount(budget, name string) Account { return Account(budget + "/pooler/" + name) }

// Budget names the budget that the account belongs to.
func (a Account) Budget() string {
	budget, _, _ := strings.Cut(string(a), "/")
	return budget
}

// Reserve is the reserve's name, or empty for another kind of account.
func (a Account) Reserve() string { return a.named("/reserve/") }

// Pooler is the pooler's name, or empty for another kind of account.
func (a Account) Pooler() string { return a.named("/pooler/") }

// Describe names the account in a sentence.
func (a Account) Describe() string {
	budget := fmt.Sprintf("DatabaseBudget %q", a.Budget())
	switch {
	case a.Reserve() != "":
		return fmt.Sprintf("reserve %q in %s", a.Reserve(), budget)
	case a.Pooler() != "":
		return fmt.Sprintf("the client slots of pooler %q in %s", a.Pooler(), budget)
	}
	return budget
}

func (a Account) named(infix string) string {
	_, name, _ := strings.Cut(string(a), infix)
	return name
}

// Charge is what one pod costs in one account.
type Charge struct {
	Account     Account
	Connections int
}
