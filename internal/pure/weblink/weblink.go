// Package weblink names the console's pages, for the console itself and for notifications. A link that has been sent must go on working.
package weblink

import (
	"net/url"
	"slices"

	"github.com/backstay/backstay/internal/pure/model"
)

// Of is one of an agent's pages, or with no name its overview. query is names and values in turn, of which the empty are left out.
func Of(agent, page string, query ...string) string {
	link, values := "/agents/"+url.PathEscape(agent), url.Values{}
	if page != "" {
		link += "/" + page
	}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	if len(values) > 0 {
		link += "?" + values.Encode()
	}
	return link
}

// Action is an action's page. Its key is in the query, as a browser would rewrite one such as ".." in a path.
func Action(agent, key string) string { return Of(agent, "action", "key", key) }

// Question is a question's page.
func Question(agent, id string) string { return Of(agent, "question", "id", id) }

// Task is a task's page.
func Task(agent, id string) string { return Of(agent, "task", "id", id) }

// News is the page that says more of news which is about no one action or question.
func News(agent string, topic model.Topic, task string) string {
	switch topic {
	case model.TopicDrill:
		return Of(agent, "drills")
	case model.TopicIdentity, model.TopicRelay:
		return Of(agent, "identity")
	case model.TopicRestart, model.TopicCrashLoop:
		return Of(agent, "timeline", "show", "runs")
	case model.TopicDenied, model.TopicDegraded, model.TopicExhausted, model.TopicRestored:
		return Of(agent, "timeline")
	case model.TopicHalfDone, model.TopicCompensated, model.TopicSchedule:
		if task != "" {
			return Task(agent, task)
		}
	}
	return Of(agent, "")
}
