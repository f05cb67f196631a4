package usage

import "github.com/poolbudget/poolbudget/internal/postgres"

// ByAddress is a holder's sessions by their address, spelled as a pod's status has it.
func (h Holder) ByAddress() map[string][]postgres.Sessions {
	byAddress := map[string][]postgres.Sessions{}
	for _, sessions := range h.Sessions {
		address := normal(sessions.Address)
		byAddress[address] = append(byAddress[address], sessions)
	}
	return byAddress
}
