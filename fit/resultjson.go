package fit

import (
	"encoding/json"
	"errors"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

type resultJSON struct {
	Verdict    reason.Verdict  `json:"verdict"`
	Nodes      int             `json:"nodes"`
	Feasible   []string        `json:"feasible"`
	Message    string          `json:"message,omitempty"`
	Rejections []Rejection     `json:"rejections,omitempty"`
	Refused    bool            `json:"refused,omitempty"`
	NotTried   bool            `json:"notTried,omitempty"`
	Error      string          `json:"error,omitempty"`
	Reasons    []reason.Reason `json:"reasons,omitempty"`
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// MarshalJSON writes the verdict, the number of nodes that were asked about, and what the other methods
// return, under their names. "refused" marks a pod that is refused as a whole.
func (r Result) MarshalJSON() ([]byte, error) {
	plain := resultJSON{
		Verdict: r.Verdict(), Nodes: r.diagnosis.Total, Feasible: r.Feasible(), Message: r.Message(), Rejections: r.Rejections(),
		Refused: r.diagnosis.Rejection != nil, NotTried: !r.Tried(), Reasons: r.Reasons(), NotChecked: r.NotChecked(),
	}
	if r.Err() != nil {
		plain.Error = r.Err().Error()
	}
	return json.Marshal(plain)
}

// UnmarshalJSON reads what [Result.MarshalJSON] writes.
func (r *Result) UnmarshalJSON(text []byte) error {
	var plain resultJSON
	if err := json.Unmarshal(text, &plain); err != nil {
		return err
	}
	*r = Result{names: framework.NewNames(plain.Feasible).Share()}
	all := postings.NewBits(r.names.Len())
	all.Fill(r.names.Len())
	r.feasible.Take(all)
	d := &r.diagnosis
	d.Count, d.Total, d.Held, d.Reasons = r.names.Len(), plain.Nodes, plain.NotTried, plain.Reasons
	d.Unchecked, d.Doubtful = plain.NotChecked, plain.Verdict == reason.Unknown
	if plain.Error != "" {
		d.Err = errors.New(plain.Error)
	}
	status := &framework.Status{Text: plain.Message}
	for i, rejection := range plain.Rejections {
		status = &framework.Status{Code: rejection.Code, Resource: rejection.Resource, Text: rejection.Text}
		d.Add(status, i, rejection.Nodes)
	}
	if plain.Refused || plain.NotTried {
		d.Rejection = status
	}
	return nil
}
