package handoff

import (
	"fmt"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/pure/spend"
)

// Models is what the gateway has seen.
type Models struct {
	Outages []model.Outage `json:"outages"`
	// Today is by UTC.
	Today   []Spent  `json:"today"`
	Budgets []Budget `json:"budgets"`
}

// Spent is what one model has cost.
type Spent struct {
	Model string `json:"model"`
	spend.Sum
	Cost float64 `json:"cost"`
}

// Budget is one with what is spent of it.
type Budget struct {
	spend.Budget
	SpentTokens int64   `json:"spent_tokens"`
	SpentCost   float64 `json:"spent_cost"`
	UsedUp      bool    `json:"used_up"`
}

// OutageLine words an outage.
func OutageLine(o model.Outage) string {
	if o.StandIn == "" {
		return plain.Line(fmt.Sprintf("%s gave no answer, and no other model did: %s", o.Model, o.Why))
	}
	return plain.Line(fmt.Sprintf("%s answered in place of %s: %s", o.StandIn, o.Model, o.Why))
}

func (s Situation) outageLines() []string {
	if s.Models == nil {
		return nil
	}
	return lines(s.Models.Outages, func(o model.Outage) string { return s.ago(o.Since) + ", " + OutageLine(o) })
}

const usedUp = "BUDGET USED UP"

func (s Situation) writeModels(b *strings.Builder) {
	if s.Models == nil {
		return
	}
	for _, line := range s.outageLines() {
		fmt.Fprintf(b, "MODEL  %s\n", line)
	}
	for _, spent := range s.Models.Today {
		fmt.Fprintf(b, "Today %s: %s, %d tokens", plain.Line(spent.Model), plain.Count(spent.Requests, "request"), spent.Total())
		if spent.Cost > 0 {
			fmt.Fprintf(b, ", cost %.4f", spent.Cost)
		}
		if spent.Estimated > 0 {
			fmt.Fprintf(b, " (%d estimated)", spent.Estimated)
		}
		b.WriteString("\n")
	}
	for _, budget := range s.Models.Budgets {
		var parts []string
		if budget.Tokens > 0 {
			parts = append(parts, fmt.Sprintf("%d of %d tokens", budget.SpentTokens, budget.Tokens))
		}
		if budget.Cost > 0 {
			parts = append(parts, fmt.Sprintf("cost %.4f of %g", budget.SpentCost, budget.Cost))
		}
		label := "Budget"
		if budget.UsedUp {
			label = usedUp
		}
		fmt.Fprintf(b, "%s for this %s: %s\n", label, budget.Per, strings.Join(parts, ", "))
	}
}
