package feed

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Feeds query their source only through the methods in this file, so that no feed ever sees the clear value of a masked
// or skipped column.

func (in Input) privacy() privacy.Policy {
	return privacy.Policy{Dataset: in.Dataset, Known: in.Columns, Record: in.Privacy}
}

// describe returns the columns and primary key of one of the dataset's queries. It fails if a column that is to be
// hidden has vanished, since it may have been renamed.
func (in Input) describe(query drivers.Query) (drivers.Shape, error) {
	policy := in.privacy()
	shape, err := in.Session.describe(policy.Restrict(query))
	if err != nil || !policy.HidesAny() {
		return shape, err
	}
	if !in.Session.Traits().Schemaless {
		if err := policy.Check(shape); err != nil {
			return drivers.Shape{}, err
		}
	}
	return policy.Shape(shape)
}

// read starts one of the dataset's queries.
func (in Input) read(query drivers.Query) (rows.Result, error) { return in.readWith(query, plainRead) }

// readWith is like read, but calls start to begin the query.
func (in Input) readWith(query drivers.Query, start starter) (rows.Result, error) {
	policy := in.privacy()
	result, err := in.Session.read(policy.Restrict(query), start)
	if err != nil || !policy.HidesAny() {
		return result, err
	}
	if in.Session.Traits().Schemaless {
		if err := policy.CheckSpelling(result); err != nil {
			return rows.Result{}, err
		}
		if reason := policy.Respelled(result.Columns); reason != "" && in.Filled && !in.Restarts {
			return rows.Result{}, &DoubtError{Reason: reason, StartOver: true}
		}
		result.Rows = policy.CheckSparse(result)
	}
	return policy.MasksOf(result.Columns).Apply(result, in.Dataset.MaskKey)
}
